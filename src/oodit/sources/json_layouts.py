"""The ways in which one JSON object, or one dict, holds a whole table."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from oodit.core import ReadPlan
from oodit.core.cells import fold
from oodit.errors import InputError, listed

_DEEPEST = 3


def is_columns(data: Mapping[Any, Any], plan: ReadPlan) -> bool:
    """A list for each column, all equally long."""
    lists = all(isinstance(v, list | tuple) or getattr(v, "ndim", 0) > 0 for v in data.values())
    if not lists or len({len(values) for values in data.values()}) != 1:
        return False
    vectors = (data[name] for name in plan.vectors if name in data)
    return not any(all(isinstance(cell, Real) for cell in cells) for cells in vectors)


def rows_inside(data: Mapping[Any, Any], plan: ReadPlan, title: str) -> list[Any] | None:
    """None if the object is itself one record, or `is_columns`."""
    inner = list(data.values())
    if inner and all(isinstance(each, dict) and each.keys() == inner[0].keys() for each in inner):
        # pandas numbers the rows, inside each column or else around them.
        if inner[0] and _are_numbers(inner[0]):
            return [{name: cells[row] for name, cells in data.items()} for row in inner[0]]
        if _are_numbers(data) and not _has_the_columns(data, plan):
            return inner
    if _has_the_columns(data, plan):
        return None
    if _is_list_of(data.get("columns"), str | int) and _is_list_of(data.get("data"), list):
        names, rows = data["columns"], data["data"]  # pandas' split
        return [dict(zip(names, row, strict=True)) if _fits(row, names) else None for row in rows]
    lists = _lists_of_records(data, "")
    if is_columns(data, plan) and len(lists) < len(data):
        return None
    wanted = [key for key, rows in lists.items() if rows and _has_the_columns(rows[0], plan)]
    keys = wanted or [key for key in lists if key == "data"] or [key for key in lists if lists[key]]
    if len(keys) > 1:
        raise InputError(
            f"{title} has lists of records under {listed(keys, 'key')}. Pass one of those lists."
        )
    return lists[keys[0]] if keys else None


def _fits(row: Any, names: list[Any]) -> bool:
    return isinstance(row, list) and len(row) == len(names)


def _are_numbers(data: Mapping[Any, Any]) -> bool:
    return all(str(key).isdigit() for key in data)


def _is_list_of(value: Any, type_: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, type_) for item in value[:1])


def _has_the_columns(data: Mapping[Any, Any], plan: ReadPlan) -> bool:
    """Most of them: an envelope may share a key such as `status` with its records."""
    keys = {fold(str(key)) for key in data}
    wanted = [fold(name) for name in plan.columns]
    return 2 * sum(name in keys or name.partition(".")[0] in keys for name in wanted) > len(wanted)


def _lists_of_records(data: Mapping[Any, Any], prefix: str) -> dict[str, list[Any]]:
    """By their keys, as in {"data": [...]} or {"response": {"docs": [...]}}."""
    found = {}
    for key, value in data.items():
        if _is_list_of(value, dict):
            found[f"{prefix}{key}"] = value
        elif isinstance(value, dict) and prefix.count(".") < _DEEPEST:
            found |= _lists_of_records(value, f"{prefix}{key}.")
    return found
