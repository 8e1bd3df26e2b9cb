"""The options of a part: how one is declared, and how its value is checked."""

import math
import typing
from dataclasses import MISSING, Field, field
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal

from oodit.errors import InputError

_TYPE_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "a name",
    NoneType: "auto",
}


def option(
    default: Any,
    meaning: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    older: Any = MISSING,
) -> Any:
    """Declare a field that a view's spec can set, as in `knn(k=5)`.

    Its annotation says what it takes: `int`, `float`, `bool`, `str`, a `Literal` of names, a list
    of those, or `None`, which a spec spells `auto`.

    Args:
        default: Its value where the spec does not set it.
        meaning: A few words, for `oodit methods`.
        low: The least that a number may be.
        high: The most that a number may be.
        older: Its value in models that were saved before the option existed, if that is not
            the default.
    """
    older = default if older is MISSING else older
    metadata = {"meaning": meaning, "low": low, "high": high, "older": older}
    return field(default=default, metadata=metadata)


def is_option(entry: Field[Any]) -> bool:
    return "meaning" in entry.metadata


def check_option(part_name: str, entry: Field[Any], hint: Any, value: Any) -> None:
    low, high = entry.metadata["low"], entry.metadata["high"]
    if isinstance(value, int) and abs(value) >= 2**53 and high == math.inf:
        raise InputError(f"{part_name}: {entry.name} is too large. It must be under 2**53.")
    if not _fits(value, hint, low, high):
        raise InputError(
            f"{part_name}: {entry.name} must be {_expected(hint)}{_bounds(low, high)}, "
            f"not {value!r}."
        )


def _fits(value: Any, hint: Any, low: float, high: float) -> bool:
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin in (UnionType, typing.Union):
        return any(_fits(value, member, low, high) for member in members)
    if origin is Literal:
        return isinstance(value, str) and value in members
    if origin is list:
        return isinstance(value, list) and all(_fits(v, members[0], low, high) for v in value)
    if hint in (int, float):
        number = isinstance(value, Integral if hint is int else Real)
        return number and not isinstance(value, bool) and low <= value <= high
    return isinstance(value, hint)


def _expected(hint: Any) -> str:
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return " or ".join(members)
    if origin is list:
        return f"a [list] in which each item is {_expected(members[0])}"
    return " or ".join(map(_expected, members)) if members else _TYPE_WORDS[hint]


def _bounds(low: float, high: float) -> str:
    if high < math.inf:
        return f" (from {low:g} to {high:g})"
    return f" (at least {low:g})" if low > -math.inf else ""
