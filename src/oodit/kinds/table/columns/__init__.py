"""The types of column. A new one is a file beside these, and a line here."""

from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import CategoryColumn
from oodit.kinds.table.columns.content import ImageColumn, TextColumn, VectorColumn
from oodit.kinds.table.columns.number import NumberColumn
from oodit.kinds.table.columns.time import DateColumn, DurationColumn, TimeColumn

#: By the names that `--type` takes. A column gets the first that recognises its cells.
COLUMN_TYPES: dict[str, type[Column]] = {
    column.type: column
    for column in (
        ImageColumn,
        VectorColumn,
        DateColumn,
        TimeColumn,
        NumberColumn,
        DurationColumn,
        TextColumn,
        CategoryColumn,
    )
}
