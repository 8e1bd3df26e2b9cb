"""What a table says about itself, beside its cells."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from oodit.data.parsing.dates import Order
from oodit.data.parsing.numbers import RowMarks


@dataclass(frozen=True)
class TableForm:
    #: Of a text file; "" if that has one column. None for a table that came with types.
    delimiter: str | None = None
    #: Where its relative paths start, if it is a file.
    folder: Path | None = None
    #: The columns that it declares to be categories.
    categorical: frozenset[str] = frozenset()
    #: Whether each record names its own keys, and so may leave some out.
    keyed: bool = False
    #: The columns that were taken out of nested objects.
    nested: frozenset[str] = frozenset()
    #: Keys that the model reads, and that no record has.
    absent: tuple[str, ...] = ()
    #: Keys that were not read, because the model has no use for them.
    unread: tuple[str, ...] = ()

    # The schema fills in the rest.

    #: The decimal mark that a whole training table shows.
    decimal: str | None = None
    #: For each column of dates that the whole file writes otherwise than the fit's did.
    date_orders: Mapping[str, Order] = field(default_factory=dict)
    row_marks: RowMarks | None = None
