"""CSV and TSV files."""

import csv
import itertools
from collections import deque
from collections.abc import Generator, Iterator

from oodit.data import limits
from oodit.data.readers import csv_dialect
from oodit.data.readers.csv_dialect import Dialect
from oodit.data.readers.header import records_under_header
from oodit.data.readers.hints import File, Hints
from oodit.data.readers.text_decoding import open_lines
from oodit.data.source import Records
from oodit.data.table_form import TableForm
from oodit.errors import InputError


def csv_chunks(file: File, hints: Hints) -> Iterator[Records]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARACTERS))
    with open_lines(file, newline="") as text:
        lines = (line.replace("\0", "") for line in text)  # padding, from fixed-width exports
        head = csv_dialect.first_lines(lines)
        csv_dialect.refuse_if_too_wide(head, file.name)
        found = csv_dialect.find_header(head, hints.columns) if hints.has_model_columns else None
        dialect, start = found or (csv_dialect.sniff(head), 0)
        if csv_dialect.has_row_names(head[start:], dialect):
            head[start] = 2 * dialect.quote + dialect.delimiter + head[start]
        width = len(dialect.split(head[start])) if found else csv_dialect.usual_width(head, dialect)
        rows = _Rows(itertools.chain(head, lines), dialect, width, file.name)
        form = TableForm(dialect.delimiter, file.path.parent)
        yield from records_under_header(rows, file.name, hints, form)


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

    def __iter__(self) -> Iterator[list[str]]:
        while True:
            problem = yield from self._standard_rows()
            if not self.taken:
                return
            row = self._first_line_alone()
            if row is None:
                raise InputError(
                    f"{self.title}, line {self.lines_done + 1}: {problem}. Look there for a quote "
                    "that is not closed or not doubled, or a cell of over "
                    f"{limits.TEXT_CHARACTERS:,} characters."
                )
            yield row
            self.returned.extendleft(reversed(self.taken[1:]))
            self.taken.clear()
            self.lines_done += 1

    def _feed(self) -> Iterator[str]:
        while self.returned:
            self.taken.append(self.returned.popleft())
            yield self.taken[-1]
        for line in self.lines:
            self.taken.append(line)
            yield line

    def _standard_rows(self) -> Generator[list[str], None, csv.Error | None]:
        """Stops at the end, or with the lines of a record that breaks the rules in `taken`."""
        taken = self.taken
        reader = csv.reader(
            self._feed(), strict=bool(self.dialect.delimiter), **self.dialect.options
        )
        try:
            for row in reader:
                if (len(taken) > 1 or len(row) > self.width) and self._is_misread():
                    return None
                self.lines_done += len(taken)
                taken.clear()
                yield row
        except csv.Error as error:
            return error
        return None

    def _is_misread(self) -> bool:
        if self._with_other_quoting() is not None:
            return True
        rows_of_their_own = all(line.count("\t") == self.width - 1 for line in self.taken)
        return self.dialect.delimiter == "\t" and len(self.taken) > 1 and rows_of_their_own

    def _with_other_quoting(self) -> list[str] | None:
        line = self.taken[0]
        others = [{"escapechar": "\\"}] if "\\" in line else []
        if "'" in line and len(self.taken) == 1:
            others.append({"quotechar": "'"})
        rows = (self.dialect.split(line, strict=True, **other) for other in others)
        return next((row for row in rows if len(row) == self.width), None)

    def _first_line_alone(self) -> list[str] | None:
        if (row := self._with_other_quoting()) is not None:
            return row
        # Many TSV files know no quoting. Elsewhere, an open quote may have cut a real cell short.
        if self.dialect.delimiter != "\t" and len(self.taken) > 1:
            return None
        row = self.dialect.split(self.taken[0], quoting=csv.QUOTE_NONE)
        return row if len(row) == self.width else None
