"""How one column writes its numbers, which settles the cells that can be read in two ways."""

from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.data.parsing import numbers
from oodit.data.table_form import TableForm


@dataclass(eq=False)
class NumberFormat:
    """A cell such as 1,234 is read by the other numbers in its row, or else by the kind of file
    and by these fields. Other rows never have a say."""

    #: The decimal mark and the delimiter of the fit's file, if it had them.
    decimal: str | None = None
    delimiter: str | None = None
    #: What the fit's file wrote after each number, as in "3.5 kg".
    unit: str | None = None
    #: The least and the greatest training value.
    known_range: list[float] | None = None

    def read(self, cells: Array, form: TableForm) -> Array:
        cells = numbers.without_unit(cells, self.unit)
        mark = self._usual_mark(form.delimiter)
        # In a frame or a comma-separated file, nothing makes 1.234 a thousand.
        plain_points = mark == "." and form.delimiter in (None, ",")
        plain = numbers.plain_numbers(cells)
        if plain is not None:
            no_commas = mark == "." and not (form.row_marks and form.row_marks.any_comma)
            if cells.dtype != object or plain_points or no_commas:
                return plain
        by_point, by_comma = numbers.both_readings(cells)
        values = (by_point if mark == "." else by_comma).copy()
        doubtful = np.flatnonzero(np.isfinite(by_point) & (by_point != by_comma))
        if len(doubtful):
            marks = self._marks(by_point[doubtful], by_comma[doubtful], doubtful, form)
            values[doubtful] = np.where(marks == ".", by_point[doubtful], by_comma[doubtful])
        return values

    def _usual_mark(self, delimiter: str | None) -> str:
        if self.decimal is not None and delimiter in (None, self.delimiter):
            return self.decimal
        return "," if delimiter == ";" else "."

    def _marks(self, by_point: Array, by_comma: Array, rows: Array, form: TableForm) -> Array:
        """The decimal mark of each doubtful cell. It depends on no other row."""
        usual = self._usual_mark(form.delimiter)
        written = np.where(np.abs(by_point) < np.abs(by_comma), ".", ",")
        marks = np.full(len(rows), usual)
        is_plain_file = form.delimiter in (None, ",")
        if not is_plain_file:
            # Such files come with either mark. The two readings lie a thousandfold apart.
            point_fits, comma_fits = self._is_plausible(by_point), self._is_plausible(by_comma)
            by_size = np.where(point_fits, ".", ",")
            other = np.where(point_fits != comma_fits, by_size, self.decimal or usual)
            marks = np.where(written == usual, usual, other)
        if form.row_marks is None:
            return marks
        shown = form.row_marks.shown[rows]
        is_settled = is_plain_file & (written == usual)
        return np.where((shown != "") & ~is_settled, shown, marks)

    def _is_plausible(self, values: Array) -> Array:
        low, high = self.known_range or (np.inf, -np.inf)
        least = 0 if low <= 0 <= high else min(abs(low), abs(high))
        return (np.abs(values) >= least / 10) & (np.abs(values) <= 10 * max(abs(low), abs(high)))
