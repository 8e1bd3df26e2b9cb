"""Views for the fields of an input, such as the text in a table's row."""

from collections.abc import Sequence
from typing import Any

from oodit.components.spec import format_part, parse_part, split_view
from oodit.components.view import View, ViewBuilder
from oodit.errors import InputError


def reading_field(representation: str, name: str | None) -> str:
    """The spec of the same representation, reading that field."""
    if name is None:
        return representation
    part, options = parse_part(representation)
    return format_part(part, {"column": name} | options)


def on_field(view: str, name: str | None) -> str:
    representation, scorer = split_view(view)
    return f"{reading_field(representation, name)}:{scorer}"


def spread_over_fields(views: Any, builder: ViewBuilder) -> Any:
    """A user's views, each repeated for every field that it can read, so that none goes unseen.

    Once a view names a column, the user has said what reads what.
    """
    listed = [views] if isinstance(views, str | View) else views
    if not builder.schema.fields() or not isinstance(listed, Sequence):
        return views
    if not all(isinstance(view, str | View) for view in listed):
        return views
    sides = [View(*split_view(view)) if isinstance(view, str) else view for view in listed]
    specs = [view.representation for view in sides if isinstance(view.representation, str)]
    if any("column" in parse_part(spec)[1] for spec in specs):
        return views
    spread = []
    for view in sides:
        readers = _readers(view.representation, builder) or [view.representation]
        spread += [View(reader, view.scorer) for reader in readers]
    return spread


def _readers(representation: Any, builder: ViewBuilder) -> list[str]:
    if not isinstance(representation, str):
        return []
    trial = ViewBuilder(builder.schema, builder.shared_options, builder.network)
    readers = []
    for name in (None, *builder.schema.fields()):
        try:
            trial.representation(reading_field(representation, name))
        except InputError:
            continue
        readers.append(reading_field(representation, name))
    return readers
