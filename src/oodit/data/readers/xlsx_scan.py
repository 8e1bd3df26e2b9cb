"""What calamine does not tell of a sheet in an .xlsx file.

It lays out every cell between the first and the last in memory, and gives errors as empty cells.
"""

import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>(?!</)')
_ERROR = re.compile(rb'<(?:\w+:)?c\s(?=[^<>]*\bt="e")[^<>]*?\br="([A-Z]+)(\d+)"')
_BLOCK_BYTES = 2**22


class SheetScan(NamedTuple):
    empty_cells: int
    last_cell: str
    #: The places, from 0, of the cells that hold an error: by row, their columns.
    errors: dict[int, list[int]]


def scan_sheet(path: Path, name: str) -> SheetScan | None:
    """None for a workbook of another format."""
    if not zipfile.is_zipfile(path):
        return None
    rows, columns, count = set(), set(), 0
    errors = defaultdict(list)
    with zipfile.ZipFile(path) as archive:
        if (member := _member(archive, name)) is None:
            return None
        for block in _blocks(archive, member):
            cells = _CELL.findall(block)
            count += len(cells)
            columns |= {letters for letters, _ in cells}
            rows |= {int(row) for _, row in cells[:1] + cells[-1:]}
            for letters, row in _ERROR.findall(block) if b't="e"' in block else ():
                errors[int(row) - 1].append(_place(letters))
    if not count:
        return None
    first, last = min(columns, key=_place), max(columns, key=_place)
    area = (max(rows) - min(rows) + 1) * (_place(last) - _place(first) + 1)
    return SheetScan(area - count, f"{last.decode()}{max(rows)}", errors)


def _member(archive: zipfile.ZipFile, name: str) -> str | None:
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):
        return None
    sheets = (sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    ids = [value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")]
    targets = (link.get("Target", "") for link in links if link.get("Id") in ids)
    members = (posixpath.join("xl", target).lstrip("/") for target in targets)
    return next((member for member in members if member in archive.namelist()), None)


def _blocks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Each ends before a tag, so that none is cut in two."""
    with archive.open(member) as stream:
        rest = b""
        while block := stream.read(_BLOCK_BYTES):
            whole, bracket, rest = (rest + block).rpartition(b"<")
            rest = bracket + rest[:1000]
            yield whole


def _place(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1
