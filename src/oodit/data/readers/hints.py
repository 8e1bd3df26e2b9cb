"""What a reader is told of the data before it opens it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


class File(NamedTuple):
    path: Path
    #: As the user wrote it. Standard input has a path too, but that means nothing to them.
    name: str


def _no_categories(column: str, cell: Any) -> bool:
    return False


@dataclass(frozen=True)
class Hints:
    for_fit: bool = False
    #: The kind that the model takes, or that the options of a fit call for.
    kind: str | None = None
    #: The columns that the model reads, or that the options name. They help to find a header.
    columns: Sequence[str] = ()
    #: Those of the label, id and group.
    roles: Sequence[str] = ()
    #: Those of `columns` in which one cell is a whole vector.
    vectors: Collection[str] = ()
    is_known_category: Callable[[str, Any], bool] = _no_categories
    sheet: str | None = None
    #: The fit's sheet, which a later workbook need not have.
    usual_sheet: str | None = None

    def names_column(self, name: str) -> bool:
        """Such a column is read as it is, even if its cells are nested objects."""
        return name in self.columns or name in self.roles

    @property
    def has_model_columns(self) -> bool:
        return bool(self.columns) and not self.for_fit
