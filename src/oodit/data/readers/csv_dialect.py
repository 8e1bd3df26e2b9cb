"""How a text file parts its cells, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from oodit.data import limits
from oodit.data.cells import MOST, fold
from oodit.data.parsing.numbers import is_number
from oodit.data.readers.frames import check_width
from oodit.data.source import in_blocks

_DELIMITERS = [",", ";", "\t", "|"]
_HEAD_LINES, _SNIFFED_CHARACTERS = 60, 60_000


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
