"""What a user may pass as `unknown`: one set of inputs, a list of sets, or a mapping of them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PIL import Image

from oodit.core import Kind, ReadPlan, Source
from oodit.kinds.loading import open_checked
from oodit.sources.databases.address import Rows, rows_at
from oodit.sources.dispatch import is_loader, open_source


def open_sets(unknown: Any, kind: Kind, plan: ReadPlan) -> dict[str, Source]:
    """By name. Each is opened once, since it may be an iterator."""
    sets = {}
    for name, data in _named(unknown, kind).items():
        source = open_source(data, plan)
        titled = replace(source, name=source.name or f"The set {name!r}")
        sets[name] = open_checked(titled, kind, plan)
    return sets


def _named(unknown: Any, kind: Kind) -> dict[str, Any]:
    if unknown is None or isinstance(unknown, Mapping):
        return {str(name): data for name, data in (unknown or {}).items()}
    if isinstance(unknown, list | tuple) and any(_is_set(item, kind) for item in unknown):
        return {_name(data, f"unknown {place}"): data for place, data in enumerate(unknown, 1)}
    return {_name(unknown, "unknown"): unknown}


def _name(data: Any, otherwise: str) -> str:
    if (rows := rows_at(data)) is not None:
        return str(rows)
    return os.fspath(data) if isinstance(data, str | os.PathLike) else otherwise


def _is_set(item: Any, kind: Kind) -> bool:
    """Whether an item of a list is a whole set, rather than one input."""
    if isinstance(item, list | tuple):
        return any(isinstance(first, str | dict | os.PathLike | Image.Image) for first in item[:1])
    return isinstance(item, Rows) or is_loader(item) or kind.is_whole_set(item)
