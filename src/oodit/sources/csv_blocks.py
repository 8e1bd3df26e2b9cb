"""The quick way through a long CSV file: many plain lines at once, by Arrow's parser.

Lines are plain only if the usual reader would make the same of them. Any others are left to it.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oodit.core import Array
from oodit.numerics.geometry.scaling import LARGEST


class Parsed(NamedTuple):
    """Stands among the rows for many of them. It has the cells of each place in the header."""

    columns: list[Array]
    first_line: int = 0


class Line(list[str]):
    """A row of a text file."""

    __slots__ = ("number", "problem")

    def __init__(self, cells: list[str], number: int, problem: str = "") -> None:
        super().__init__(cells)
        self.number, self.problem = number, problem


class PlainLines(NamedTuple):
    delimiter: str
    quote: str
    width: int
    #: The places of the columns to read as numbers. The others stay text.
    numbers: Collection[int]

    def parse(self, lines: list[str]) -> Parsed | None:
        from pyarrow import csv

        text = "".join(lines)
        # In a file of tabs, a comma in one number decides how the others of its row are read.
        marks = [self.quote, "\ufeff", f"{self.delimiter} ", "\n ", "\r "]
        if text[0] == " " or any(mark in text for mark in marks + [","] * (self.delimiter != ",")):
            return None
        types = {str(at): pa.string() for at in range(self.width)}
        types |= {str(at): pa.float64() for at in self.numbers}
        try:
            table = csv.read_csv(
                pa.py_buffer(text.encode()),
                csv.ReadOptions(use_threads=False, column_names=list(types)),
                csv.ParseOptions(delimiter=self.delimiter, quote_char=False),
                csv.ConvertOptions(column_types=types, null_values=[""]),
            )
        except pa.ArrowInvalid:  # a word among numbers, or a line of another width
            return None
        columns = [column.to_numpy() for column in table.columns]
        is_number = np.array([np.abs(columns[at]) < LARGEST for at in self.numbers])
        empty = sum(table.column(at).null_count for at in self.numbers)
        # A reason quotes any other cell as it was written. A line with no number may be no record.
        is_plain = np.sum(~is_number) == empty and is_number.any(axis=0).all()
        return Parsed(columns) if is_plain and len(table) == len(lines) else None
