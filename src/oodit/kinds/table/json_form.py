"""A table's rows as JSON objects, for a service."""

from collections.abc import Hashable, Sequence
from typing import Any

from oodit.core.cells import object_array
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.content import ContentColumn
from oodit.sources.parsing.dates import needs_order
from oodit.sources.roles import Roles

_MOST_EXAMPLES = 300


def row_schema(columns: Sequence[Column], roles: Roles) -> dict[str, Any]:
    """Any cell may be null, and a number may come as text."""
    properties = roles.json_properties() | {column.name: _cell_schema(column) for column in columns}
    return {"type": "object", "properties": properties, "required": list(properties)}


def _cell_schema(column: Column) -> dict[str, Any]:
    found: dict[str, Any] = {"type": "number" if column.type == "number" else "string"}
    if isinstance(column, ContentColumn):
        found = column.kind.json_schema()
    if column.vocabulary:  # no enum, since a new category is a fair input
        found["examples"] = [name for name in column.variable.categories if name][:_MOST_EXAMPLES]
    return found | {"type": [found["type"], "null"], "description": column.shown_type}


def row_key(given: Any) -> Hashable | None:
    """Which keys a file has, and the order of its days and months, are judged over all its rows."""
    if not isinstance(given, dict) or any(isinstance(cell, dict) for cell in given.values()):
        return None
    return None if needs_order(object_array(given.values())) else tuple(given)
