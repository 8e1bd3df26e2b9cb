"""From the bytes at some place in CSV, JSON Lines or plain text to its next whole records.

No record decides how another is read, so it does not matter where the stream is cut.
"""

import codecs
import csv
import io
import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oodit.core import Partition, ReadPlan, Records, Source, TableForm, limits
from oodit.core.cells import valid_text
from oodit.core.records import TEXTS_PER_CHUNK
from oodit.errors import InputError
from oodit.jobs.score.json_inputs import json_source
from oodit.jobs.watch.feed import Refused
from oodit.model.model import Model
from oodit.sources import csv_file, margins
from oodit.sources.csv_blocks import PlainLines
from oodit.sources.csv_file import Dialect
from oodit.sources.file import File
from oodit.sources.frames import column_names
from oodit.sources.header_place import header_place
from oodit.sources.parsing.numbers import is_number

#: What is known of the stream so far, as plain data: its encoding, its format and its header.
Form = dict[str, Any]
_FORMATS = {".csv": "csv", ".tsv": "csv", ".jsonl": "json", ".ndjson": "json", ".json": "json"}
_MARKED = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_UNDECODED = re.compile("[\udc80-\udcff]")
#: A quoted cell may run over so many lines. Fewer lines than this are not worth parsing in bulk.
_MOST_LINES = 200


class Taken(NamedTuple):
    source: Source | Refused | None
    size: int
    bytes_used: int
    form: Form


def carried_on(form: Form) -> Form:
    """For the next file, or a pipe that is opened again. That need not repeat its header."""
    kept = {name: form[name] for name in ("dialect", "header") if name in form}
    return kept | {"earlier_format": form.get("format") or form.get("earlier_format")}


def take(data: bytes, is_whole: bool, form: Form, file: File, model: Model, most: int) -> Taken:
    """Unless the data `is_whole`, its last line may be half written. It may then use no bytes."""
    encoding = form.get("encoding") or _MARKED.get(data[:2], "utf-8")
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    text = codecs.getincrementaldecoder(encoding)(errors).decode(data)
    raw, form = io.StringIO(text, newline="").readlines(), form | {"encoding": encoding}
    if not raw:
        return Taken(None, 0, len(data) * is_whole, form)
    if len(raw[0]) > limits.LINE_CHARACTERS or form.get("skips"):
        problem = f"its line has over {limits.LINE_CHARACTERS:,} characters, which is the limit"
        refused = None if form.get("skips") else Refused(file.name, problem)
        form = form | {"skips": not raw[0].endswith(("\n", "\r"))}
        return Taken(refused, 1, len(raw[0].encode(encoding, errors)), form)
    if not (is_whole or raw[-1].endswith("\n") or _is_object(raw[-1])):
        raw.pop()
    lines = (
        raw if text.isascii() and "\0" not in text else [*map(_cleaned, raw[: most + _MOST_LINES])]
    )
    is_whole &= len(lines) == len(raw)
    first, plan = next((line for line in lines if line.strip()), ""), model.read_plan()
    source: Source | Refused | None = None
    used = len(lines)
    if first and "format" not in form:
        form |= {"format": _format(first, file, plan, form.get("earlier_format"))}
    if form.get("format") == "csv":
        source, used, form = _from_csv(lines, is_whole, form, file, plan, most)
    elif "format" in form:
        used = min(len(lines), most, TEXTS_PER_CHUNK)
        source = _READERS[form["format"]](lines[:used], file, model)
    size = 1 if isinstance(source, Refused) else 0 if source is None else source.length or 0
    return Taken(source, size, len("".join(raw[:used]).encode(encoding, errors)), form)


def _cleaned(line: str) -> str:
    """A line that is no UTF-8 is read as Windows writes it, which says nothing of the others."""
    if _UNDECODED.search(line):
        with suppress(UnicodeEncodeError):  # half a character of UTF-16
            line = line.encode(errors="surrogateescape").decode("cp1252", "replace")
    return valid_text(line).replace("\0", "").lstrip("\ufeff")


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _is_object(line: str) -> bool:
    """Then it is whole, even with no end of line."""
    return line.rstrip().endswith("}") and isinstance(_parsed(line), dict)


def _format(first: str, file: File, plan: ReadPlan, earlier: str | None) -> str:
    if (named := _FORMATS.get(file.path.suffix.lower())) is not None:
        return named
    is_table = plan.kind in ("table", "series", "vectors")
    if _is_object(first) or (is_table and first.lstrip().startswith(("{", "["))):
        return "json"
    header = csv_file.find_header([first], plan.columns)
    if header is not None and header[0].delimiter != " ":
        return "csv"
    return earlier or ("csv" if is_table else "text")


def _from_text(lines: list[str], file: File, model: Model) -> Source | None:
    texts = [line.rstrip("\r\n") for line in lines]
    return _holding(Records(texts, form=TableForm(folder=file.path.parent)), "text", file)


def _from_json(lines: list[str], file: File, model: Model) -> Source | Refused | None:
    inputs = [_parsed(line) for line in lines if line.strip()]
    if len(inputs) == 1 and not isinstance(inputs[0], dict | list | str):
        return Refused(file.name, "the record is not a JSON object")

    def chunks() -> Any:  # it may refuse them, which the watch must hear of as it scores
        for chunk in json_source(inputs, model.kind, model.read_plan()).chunks():
            yield replace(chunk, form=replace(chunk.form, folder=file.path.parent))

    try:
        holds = json_source(inputs, model.kind, model.read_plan()).holds
    except InputError:
        holds = "table"
    return Source(file.name, holds, [Partition(chunks, len(inputs))]) if inputs else None


_READERS = {"text": _from_text, "json": _from_json}


def _holding(records: Records, holds: str, file: File) -> Source | None:
    partition = Partition(lambda: iter([replace(records)]), len(records))
    return Source(file.name, holds, [partition]) if len(records) else None


def _from_csv(
    lines: list[str], is_whole: bool, form: Form, file: File, plan: ReadPlan, most: int
) -> tuple[Source | None, int, Form]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARACTERS))
    start = 0
    if not (is_sure := form.get("has_begun", False)):
        start, form, is_sure = _find_header(lines[:_MOST_LINES], form, file, plan)
    dialect, header = Dialect(*form["dialect"]), form["header"]
    names, block = column_names(header, file.name), lines[start : start + most]
    numbers = [at for at, name in enumerate(header) if name in plan.numbers]
    parsed, problems = None, dict[int, str]()
    if len(block) > _MOST_LINES and dialect.delimiter in (",", "\t") and numbers:
        parsed = PlainLines(*dialect, len(header), numbers).parse(block)
    if parsed is not None and not all(is_number(header[at]) for at in numbers):
        columns, used = parsed.columns, len(block)
    else:
        rows, problems, used = _rows(lines[start:], is_whole, dialect, header, most)
        columns = list(np.array(rows, object).reshape(len(rows), len(header)).T)
    cells = dict(zip(names, columns, strict=True))
    records = Records(cells, problems=problems, form=TableForm(dialect.delimiter, file.path.parent))
    source = _holding(records, "table", file)
    # A lone line that does not name the model's columns may yet turn out to be a title.
    return source, (start + used) * (source is not None or is_sure or is_whole), form


def _find_header(head: list[str], form: Form, file: File, plan: ReadPlan) -> tuple[int, Form, bool]:
    """How many lines come before the first record, and whether the header is surely one."""
    csv_file.refuse_if_too_wide(head, file.name)
    found, form = csv_file.find_header(head, plan.columns), form | {"has_begun": True}
    if "header" in form and not found:  # if it is there again, it is passed over as any repeat is
        return 0, form, True
    dialect = found[0] if found else csv_file.sniff(head)
    rows = [dialect.split(line) for line in head]
    if not any(map(margins.has_cells, rows)):
        raise InputError(f"{file.name} has no header. Add a first line that names the columns.")
    place = found[1] if found else header_place([*rows], file.name, plan.columns)
    header = rows[place][: margins.used_width(rows[place])]
    header = [""] * csv_file.has_row_names(head[place:], dialect) + header
    units = margins.lines_of_units(rows[place + 1 : place + 9], header, plan)
    return place + 1 + units, form | {"dialect": [*dialect], "header": header}, found is not None


def _rows(
    lines: list[str], is_whole: bool, dialect: Dialect, header: list[str], most: int
) -> tuple[list[list[str]], dict[int, str], int]:
    """With their problems, and how many lines they took."""
    rows, problems, used, width = list[list[str]](), dict[int, str](), 0, len(header)
    while used < len(lines) and len(rows) < most:
        row, count = _record(lines, used, is_whole, dialect, width)
        if not count:
            break
        used += count
        if row is None:
            problems[len(rows)] = "a quote in the row is not closed"
        elif row[:width] == header or not (margins.has_cells(row) or (width, row) == (1, [""])):
            continue
        elif len(row) < width or margins.used_width(row) > width:
            problems[len(rows)] = f"the row has {len(row)} cells, the header {width}"
        rows.append([*(row or ()), *[""] * width][:width])
    return rows, problems, used


def _record(
    lines: list[str], start: int, is_whole: bool, dialect: Dialect, width: int
) -> tuple[list[str] | None, int]:
    """Its cells, or None if it is broken; and its lines, or 0 if more are still to come."""
    if dialect.quote not in lines[start]:
        return dialect.split(lines[start]), 1
    ahead = lines[start : start + _MOST_LINES]
    reader = csv.reader([*ahead, "\n"], **dialect.options)
    try:
        row = next(reader)
    except csv.Error:
        return None, 1
    if (count := reader.line_num) == 1:
        return row, 1
    # An open quote must not swallow the rows after it.
    is_row_next = width > 1 and len(ahead) > 1 and len(dialect.split(ahead[1])) == width
    if is_row_next and (count > len(ahead) or dialect.quote not in ahead[1]):
        return None, 1
    if count > len(ahead):
        return None, int(is_whole or len(ahead) == _MOST_LINES)
    return (row, count) if len(row) >= width else (None, 1)
