"""A model file's content, as plain JSON and arrays."""

from typing import Any

from oodit.core import Array

Manifest = dict[str, Any]
Arrays = dict[str, Array]


def state_of(objects: list[Manifest], reference: dict[str, int]) -> dict[str, Any]:
    state: dict[str, Any] = objects[reference["$object"]]["state"]
    return state
