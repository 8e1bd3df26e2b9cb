"""CSV and TSV files. How one parts its cells is judged from its first lines."""

import csv
import itertools
import math
import re
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from oodit.core import ReadPlan, Records, TableForm, limits
from oodit.core.cells import MOST, fold
from oodit.core.records import in_blocks, rows_per_chunk
from oodit.errors import InputError
from oodit.sources.csv_blocks import Line, Parsed, PlainLines
from oodit.sources.file import File, open_lines
from oodit.sources.frames import check_width
from oodit.sources.header import records_under_header
from oodit.sources.parsing.numbers import is_number

_DELIMITERS = [",", ";", "\t", "|"]
_HEAD_LINES, _SNIFFED_CHARACTERS = 60, 60_000
#: So many lines come before any that are parsed in bulk, and after them.
_SLOW_LINES = 16
_OPEN_QUOTE = "a quote in the row is not closed"


class Dialect(NamedTuple):
    #: "" for a file of one column.
    delimiter: str
    quote: str = '"'

    @property
    def options(self) -> dict[str, Any]:
        """For `csv.reader`. One column's cells may be quoted too: split on what cannot occur."""
        delimiter = self.delimiter or "\x1f"
        return {"delimiter": delimiter, "quotechar": self.quote, "skipinitialspace": True}

    def split(self, line: str, **changes: Any) -> list[str]:
        """No cells, if it cannot be read in that way."""
        try:
            return next(csv.reader([line], **self.options | changes), [])
        except csv.Error:
            return []


def first_lines(lines: Iterator[str]) -> list[str]:
    return next(in_blocks(lines, _HEAD_LINES, len), [])


def refuse_if_too_wide(head: list[str], title: str) -> None:
    """Before any line is split into cells."""
    if head and len(head[0]) > limits.TABLE_COLUMNS:
        unquoted = re.sub(r'"[^"]*"', "", head[0])
        check_width(max(map(unquoted.count, _DELIMITERS)), title)


def find_header(head: list[str], names: Sequence[str]) -> tuple[Dialect, int] | None:
    """The dialect in which a line shows most of these names, and that line's place.

    No row's values then have a say in how the others are split.
    """
    wanted = {fold(name) for name in names}
    best, found = len(wanted) // 2, None
    for place, line in enumerate(head[:30] if wanted else ()):
        for delimiter in [mark for mark in [*_DELIMITERS, " "] if mark in line] + [""]:
            dialect = Dialect(delimiter, _quote_of(line, delimiter))
            hits = len(wanted.intersection(map(fold, dialect.split(line))))
            if hits > best:
                best, found = hits, (dialect, place)
        if best == len(wanted):
            break
    return found


def sniff(head: list[str]) -> Dialect:
    import clevercsv

    lines = [line for line in head if line.strip()]
    sample = "".join(lines)[:_SNIFFED_CHARACTERS]
    found = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS) if sample else None
    delimiter = found.delimiter if found else ","
    if not delimiter and _is_table(lines, Dialect(" ")):
        delimiter = " "
    return Dialect(delimiter or "", _quote_of(lines[0], delimiter or "") if lines else '"')


def _quote_of(header: str, delimiter: str) -> str:
    names = header.strip().split(delimiter or None)
    return "'" if names and names[0].startswith("'") and names[-1].endswith("'") else '"'


def usual_width(head: list[str], dialect: Dialect) -> int:
    widths = Counter(len(dialect.split(line)) for line in head if line.strip())
    return max(widths, key=lambda width: (widths[width], width), default=0)


def has_row_names(lines: list[str], dialect: Dialect) -> bool:
    """R writes a name before each row, and none for those in the header, which `lines` start at."""
    filled = [line for line in lines if line.strip()]
    if len(filled) < 2:
        return False
    header, *rows = map(dialect.split, filled)
    if any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    quoted = all(line.startswith('"') for line in filled)
    distinct = len({row[0] for row in rows}) == len(rows)
    return distinct and (quoted or len(rows) >= 5) and any(map(is_number, rows[0]))


def looks_like_table(head: list[str]) -> bool:
    """For a .txt file, whose lines may as well be texts."""
    lines = [line[:_SNIFFED_CHARACTERS] for line in head if line.strip()]
    return any(_is_table(lines, Dialect(delimiter)) for delimiter in [*_DELIMITERS, " "])


def _is_table(lines: list[str], dialect: Dialect) -> bool:
    """Rows of one width with numbers in them, under names or else with nothing but numbers."""
    rows = [dialect.split(line.rstrip(" \r\n")) for line in lines]
    width = usual_width([line.rstrip(" \r\n") for line in lines], dialect)
    start = next((place for place, row in enumerate(rows) if len(row) >= max(2, width - 1)), None)
    if start is None or width < 2:
        return False
    header = rows[start]
    body = [row for row in rows[start + 1 :] if len(row) == width]
    if len(body) < max(2, MOST * (len(rows) - start - 1)):
        return False
    numeric = sum(
        sum(map(is_number, cells)) >= MOST * len(body) for cells in zip(*body, strict=True)
    )
    if any(map(is_number, header)):
        return numeric == width
    if dialect.delimiter == " ":
        return 2 * numeric >= width
    short_names = all(len(name.split()) == 1 for name in header)
    return numeric > 0 or (dialect.delimiter == "\t" and short_names)


def csv_chunks(file: File, plan: ReadPlan) -> Iterator[Records]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARACTERS))
    with open_lines(file, newline="") as text:
        lines = (line.replace("\0", "") for line in text)  # padding, from fixed-width exports
        head = first_lines(lines)
        refuse_if_too_wide(head, file.name)
        found = find_header(head, plan.columns) if plan.has_model_columns else None
        dialect, start = found or (sniff(head), 0)
        if has_row_names(head[start:], dialect):
            head[start] = 2 * dialect.quote + dialect.delimiter + head[start]
        width = len(dialect.split(head[start])) if found else usual_width(head, dialect)
        rows = _Rows(itertools.chain(head, lines), dialect, width, file.name)
        form = TableForm(dialect.delimiter, file.path.parent)
        yield from records_under_header(rows, file.name, plan, form, partial(rows.hasten, plan))


class _Rows:
    """Standard CSV. A line that breaks its rules is tried alone in other dialects, so that a stray
    quote never swallows the rows after it."""

    def __init__(self, lines: Iterator[str], dialect: Dialect, width: int, title: str) -> None:
        self.lines = lines
        self.dialect = dialect
        self.width = width
        self.title = title
        #: The lines of the record in hand, and lines that are to be read again.
        self.taken: list[str] = []
        self.returned: deque[str] = deque()
        self.lines_done = 0
        #: Where lines may be parsed many at once: how, and from which line that is next tried.
        self.plain: PlainLines | None = None
        self.next_try = math.inf

    def hasten(self, plan: ReadPlan, header: Sequence[str]) -> None:
        """A header that is met again must not pass for numbers."""
        numbers = [at for at, name in enumerate(header) if name in plan.numbers]
        if self.dialect.delimiter in (",", "\t") and not all(is_number(header[n]) for n in numbers):
            self.plain = PlainLines(*self.dialect, len(header), numbers)
            self.next_try = self.lines_done + _SLOW_LINES

    def _plain_blocks(self) -> Iterator[Parsed]:
        """Until one is not plain. The last lines are never, since they may give totals."""
        most = rows_per_chunk(8 * self.width)
        while self.plain is not None:
            block = next(in_blocks(self._unread(), most + _SLOW_LINES, len), [])
            lines, last = block[:-_SLOW_LINES], block[-_SLOW_LINES:]
            has_record_after = any(line.strip(f" \r\n\t,{self.dialect.quote}") for line in last)
            parsed = self.plain.parse(lines) if lines and has_record_after else None
            self.returned.extendleft(reversed(block if parsed is None else last))
            if parsed is None:
                self.next_try = self.lines_done + max(len(block), 1)
                return
            self.lines_done += len(lines)
            yield parsed._replace(first_line=self.lines_done - len(lines) + 1)

    def __iter__(self) -> Iterator[Line | Parsed]:
        while True:
            problem = yield from self._standard_rows()
            if not self.taken and self.lines_done >= self.next_try:
                yield from self._plain_blocks()
                continue
            if not self.taken:
                return
            row = self._first_line_alone()
            if len(self.taken[0]) > limits.TEXT_CHARACTERS or (row.problem and row.number == 1):
                raise InputError(
                    f"{self.title}, line {row.number}: {problem or row.problem}. Look there for a "
                    "quote that is not closed or not doubled, or a cell of over "
                    f"{limits.TEXT_CHARACTERS:,} characters."
                )
            yield row
            self.returned.extendleft(reversed(self.taken[1:]))
            self.taken.clear()
            self.lines_done += 1

    def _unread(self) -> Iterator[str]:
        while self.returned:
            yield self.returned.popleft()
        for line in self.lines:  # noqa: UP028 - `yield from` would close them with this generator
            yield line

    def _feed(self) -> Iterator[str]:
        for line in self._unread():
            self.taken.append(line)
            yield line

    def _standard_rows(self) -> Generator[Line, None, csv.Error | None]:
        """Stops at the end, at `next_try`, or with a record that breaks the rules in `taken`."""
        taken = self.taken
        reader = csv.reader(
            self._feed(), strict=bool(self.dialect.delimiter), **self.dialect.options
        )
        try:
            for row in reader:
                if (len(taken) > 1 or len(row) > self.width) and self._is_misread(row):
                    return None
                line = Line(row, self.lines_done + 1)
                self.lines_done += len(taken)
                taken.clear()
                yield line
                if self.lines_done >= self.next_try:
                    return None
        except csv.Error as error:
            return error
        return None

    def _is_misread(self, row: list[str]) -> bool:
        if self._with_other_quoting() is not None:
            return True
        taken, delimiter = self.taken, self.dialect.delimiter
        if len(taken) == 1:
            return False
        if not delimiter:  # it is read leniently, so any later quote has closed this one
            return not taken[-1].rstrip().endswith(self.dialect.quote)
        if delimiter == "\t" and all(line.count("\t") == self.width - 1 for line in taken):
            return True
        return len(row) < min(self.width, taken[0].count(delimiter) + 1)

    def _with_other_quoting(self) -> list[str] | None:
        line = self.taken[0]
        others = [{"escapechar": "\\"}] if "\\" in line else []
        if "'" in line and len(self.taken) == 1:
            others.append({"quotechar": "'"})
        rows = (self.dialect.split(line, strict=True, **other) for other in others)
        return next((row for row in rows if len(row) == self.width), None)

    def _first_line_alone(self) -> Line:
        line, number, dialect = self.taken[0], self.lines_done + 1, self.dialect
        if (row := self._with_other_quoting()) is not None:
            return Line(row, number)
        row = dialect.split(line, quoting=csv.QUOTE_NONE)
        is_open = len(self.taken) > 1 or line.count(dialect.quote) % 2 == 1
        # Many TSV files know no quoting. Elsewhere, an open quote may have cut a real cell short.
        if len(row) == self.width and (dialect.delimiter == "\t" or not is_open):
            return Line(row, number)
        return Line(row, number, _OPEN_QUOTE if is_open else "a quote inside a cell is not doubled")
