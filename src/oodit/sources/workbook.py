"""Excel and OpenDocument workbooks."""

import itertools
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from oodit import stores
from oodit.core import ReadPlan, Records, TableForm, limits
from oodit.errors import InputError, refusing, suggest, warn
from oodit.sources.file import File
from oodit.sources.header import records_under_header
from oodit.sources.header_place import names_found
from oodit.sources.roles import match_column
from oodit.sources.sheet_scan import most_empty_cells, scan_sheet


class _Sheet(NamedTuple):
    cells: Any
    errors: dict[int, list[int]]

    def rows(self) -> Iterator[list[Any]]:
        """A row of nothing but errors is a record, not an empty row."""
        for number, row in enumerate(self.cells.iter_rows()):
            if number in self.errors and not any(cell != "" for cell in row):
                for column in self.errors[number]:
                    row[column - self.cells.start[1]] = "#ERROR"
            yield row


def workbook_chunks(file: File, plan: ReadPlan) -> Iterator[Records]:
    from python_calamine import CalamineError, CalamineWorkbook

    damage = (CalamineError, zipfile.BadZipFile, zlib.error, KeyError, ParseError)
    with refusing(damage, f"{file.name} cannot be read as a workbook", "Save it again."):
        if file.path.suffix.lower() == ".ods":
            _check_empty_cells(
                most_empty_cells(stores.readable(file.path)), f"{file.name}: a sheet reaches"
            )
        with CalamineWorkbook.from_object(stores.readable(file.path)) as book:
            sheets = [_load(book, name, file) for name in _candidates(book, file, plan)]
    filled = [sheet for sheet in sheets if sheet.cells.height]
    if not filled:
        return
    chosen = max(filled, key=lambda sheet: _merit(sheet, plan))
    if len(filled) > 1:
        warn(
            f"{file.name} has {len(filled)} sheets. Reading {chosen.cells.name!r}; choose another "
            "with --sheet (sheet= in Python)."
        )
    form = TableForm(folder=file.path.parent)
    yield from records_under_header(chosen.rows(), file.name, plan, form)


def _candidates(book: Any, file: File, plan: ReadPlan) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    wanted = plan.sheet or plan.usual_sheet
    if wanted and (found := match_column(names, wanted)):
        return [found]
    if plan.sheet:
        raise InputError(f"{file.name} has no sheet {plan.sheet!r}. {suggest(plan.sheet, names)}")
    return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names


def _load(book: Any, name: str, file: File) -> _Sheet:
    scan = scan_sheet(stores.readable(file.path), name)
    if scan is not None:
        where = f"{file.name}: the sheet {name!r} reaches to {scan.last_cell},"
        _check_empty_cells(scan.empty_cells, where)
    return _Sheet(book.get_sheet_by_name(name), {} if scan is None else scan.errors)


def _check_empty_cells(count: int, where: str) -> None:
    if count > limits.EMPTY_SHEET_CELLS:
        raise InputError(
            f"{where} over {count:,} empty cells; the limit is {limits.EMPTY_SHEET_CELLS:,}. "
            "Delete any stray cell, or save the table as CSV."
        )


def _merit(sheet: _Sheet, plan: ReadPlan) -> tuple[int, int]:
    """The sheet that has the wanted columns, and of those the largest."""
    top = itertools.islice(sheet.rows(), 30)
    found = max((names_found(row, plan.columns) for row in top), default=0)
    return found, sheet.cells.height * sheet.cells.width
