"""Opening a file or a folder. Its ending says which reader takes it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oodit import stores
from oodit.core import Partition, ReadPlan, Records, Source, TableForm
from oodit.core.records import TEXTS_PER_CHUNK, in_blocks
from oodit.errors import InputError, warn
from oodit.sources import arrow_files, csv_file
from oodit.sources.array_files import array_source, open_array_file
from oodit.sources.csv_file import csv_chunks
from oodit.sources.file import File, open_lines
from oodit.sources.folders import IMAGE_SUFFIXES, folder_source, image_files_source
from oodit.sources.json_file import json_chunks, json_lines_chunks
from oodit.sources.pipes import STANDARD_INPUT, is_saved_pipe, saved_pipe
from oodit.sources.workbook import workbook_chunks

Format = Callable[[File, ReadPlan], Sequence[Partition]]


def _in_one_piece(read: Callable[[File, ReadPlan], Iterator[Records]]) -> Format:
    return lambda file, plan: [Partition(partial(read, file, plan))]


_TEXTS = (".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
#: By ending. A new format of table is a reader and a line here.
TABLE_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), _in_one_piece(csv_chunks)),
    **dict.fromkeys(_WORKBOOKS, _in_one_piece(workbook_chunks)),
    **dict.fromkeys(arrow_files.PARQUET_SUFFIXES, arrow_files.parquet_partitions),
    **dict.fromkeys(arrow_files.ARROW_SUFFIXES, arrow_files.arrow_partitions),
    **dict.fromkeys((".jsonl", ".ndjson"), _in_one_piece(json_lines_chunks)),
    ".json": _in_one_piece(json_chunks),
}


def path_source(data: Any, plan: ReadPlan) -> Source | None:
    file = found_file(os.fspath(data)) if isinstance(data, str | os.PathLike) else None
    return None if file is None else file_source(file, plan).stored(not is_saved_pipe(file.path))


def found_file(name: str) -> File | None:
    """Its path is absolute, so that a worker with another working folder finds it too."""
    if stores.is_remote(path := Path(name)):
        is_there = stores.is_file(path) or stores.is_folder(path)
        return File(path, name if "://" in name else stores.shown(path)) if is_there else None
    path = path.expanduser().absolute()
    if (name == STANDARD_INPUT and not path.exists()) or (os.path.exists(path) and path.is_fifo()):
        return File(saved_pipe(name), "<stdin>" if name == STANDARD_INPUT else name)
    if not name or not os.path.exists(path):
        return None
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{name} is a device. Save its content to a file first.")
    return File(path, name)


def file_source(file: File, plan: ReadPlan) -> Source:
    path = file.path
    if stores.is_folder(path):
        return folder_source(file, plan)
    suffix = file.suffix
    if file.is_zip and suffix not in _TEXTS:
        raise InputError(f"{file.name} holds a file that is no CSV, JSON or text. Unpack it first.")
    if plan.for_fit and plan.sheet and suffix not in _WORKBOOKS:
        warn(f"{file.name} is no workbook, so --sheet has no effect.")
    if suffix in IMAGE_SUFFIXES:
        return replace(
            image_files_source(File(path.parent, file.name), iter([path.name])), path=path
        )
    if suffix == ".txt" and not _is_table(file, plan):
        return Source(file.name, "text", [Partition(partial(line_chunks, file))], path=path)
    # Loggers write tables as .dat, but an array file may have that ending too.
    if (suffix == ".dat" or suffix not in TABLE_FORMATS) and (opened := open_array_file(file)):
        return replace(array_source(*opened), path=path)
    if suffix in TABLE_FORMATS:
        return Source(file.name, "table", TABLE_FORMATS[suffix](file, plan), path=path)
    raise InputError(
        f"Cannot tell what {file.name} holds. oodit reads .npy, .npz, IDX, images and their "
        f"folders, and {', '.join(sorted(TABLE_FORMATS))}."
    )


def _is_table(file: File, plan: ReadPlan) -> bool:
    """Whether a .txt file is a table, rather than one input on each line."""
    if plan.kind in ("table", "vectors") or (plan.for_fit and plan.columns):
        return True
    if plan.kind is not None and not plan.columns:
        return False
    with open_lines(file) as lines:
        head = csv_file.first_lines(lines)
    if not plan.columns:
        return csv_file.looks_like_table(head)
    found = csv_file.find_header(head[:1], plan.columns)
    return found is not None and found[0].delimiter not in ("", " ")


def line_chunks(file: File) -> Iterator[Records]:
    form = TableForm(folder=file.path.parent)  # the lines may be the paths of images
    with open_lines(file) as lines:
        start = 1
        for block in in_blocks(lines, TEXTS_PER_CHUNK, len):
            numbers = np.arange(start, start := start + len(block))
            yield Records([line.removesuffix("\n") for line in block], form=form, lines=numbers)
