"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from oodit.data.readers.header import records_under_header
from oodit.data.source import Records
from oodit.errors import InputError, warn


def workbook_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_path(path)
        sheets = (book.get_sheet_by_name(name) for name in book.sheet_names)
        filled = [sheet for sheet in sheets if sheet.height]
    except python_calamine.CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again."
        ) from error
    if filled:
        largest = max(filled, key=lambda sheet: sheet.height * sheet.width)
        if len(filled) > 1:
            warn(f"{path} has {len(filled)} sheets. Reading the largest, {largest.name!r}.")
        yield from records_under_header(largest.iter_rows(), str(path), expected)
