"""How far the sheets of an .ods file reach. calamine lays out every cell as it opens the file."""

import zipfile
from pathlib import Path
from xml.etree import ElementTree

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
