"""What calamine does not tell of a workbook's sheets.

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


_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def most_empty_cells(path: Path) -> int:
    """Of any sheet, up to its last filled row and column."""
    most = row = last_row = last_column = filled = 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table-row":
                times = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                width, cells = _width_and_cells(element)
                row += times
                if cells:
                    last_row, last_column = row, max(last_column, width)
                    filled += cells * times
                element.clear()
            elif element.tag == f"{_TABLE}table":
                most = max(most, last_row * last_column - filled)
                row = last_row = last_column = filled = 0
    return most


def _width_and_cells(row: ElementTree.Element) -> tuple[int, int]:
    place = width = cells = 0
    for cell in row:
        times = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        place += times
        if len(cell) or any(key.endswith("value-type") for key in cell.attrib):
            width = place
            cells += times
    return width, cells
