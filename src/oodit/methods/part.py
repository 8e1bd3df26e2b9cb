"""What representations and scorers have in common: a name, and options that are checked."""

import math
import typing
from collections.abc import Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, TypeVar

from oodit.core import Stateful
from oodit.core.registry import Registry
from oodit.errors import InputError, suggest
from oodit.methods.spec import format_part, parse_part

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


@dataclass(eq=False)
class Part(Stateful):
    #: "representation" or "scorer".
    role: ClassVar[str]
    name: ClassVar[str]
    #: Out of "labels", "logits", "reconstruction" and "patches".
    needs: ClassVar[frozenset[str]] = frozenset()
    #: Too costly to fit once per fold, so a detector that has this part calibrates on a split.
    slow: ClassVar[bool] = False

    def __post_init__(self) -> None:
        hints = typing.get_type_hints(type(self))
        for entry in self.options():
            check_option(self.name, entry, hints[entry.name], getattr(self, entry.name))

    @classmethod
    def options(cls) -> list[Field[Any]]:
        return [entry for entry in fields(cls) if is_option(entry)]

    @property
    def spec(self) -> str:
        """The shortest text that builds this part again."""
        changed = {
            entry.name: getattr(self, entry.name)
            for entry in self.options()
            if getattr(self, entry.name) != entry.default
        }
        return format_part(self.name, changed)

    def as_given(self) -> Any:
        """What a `View` takes to build this part again: its spec, or the user's own object."""
        return self.spec

    def attach(self, own: Sequence[Any]) -> None:
        """After loading: find what the file does not hold among the objects passed to `load`."""


PartType = TypeVar("PartType", bound=Part)


class PartRegistry(Registry[PartType]):
    def __init__(self, base: type[PartType], package: str, built_in: dict[str, str]) -> None:
        super().__init__(base.role, "oodit.parts", base, Part, package, built_in)

    def build(self, spec: str, shared_options: dict[str, Any] | None = None) -> PartType:
        """`shared_options` apply where the part has them and the spec does not set them."""
        name, given = parse_part(spec)
        part_type = self[name]
        known = [entry.name for entry in part_type.options()]
        for key in given:
            if key not in known:
                raise InputError(f"{name} has no option {key!r}. {suggest(key, known)}")
        shared = {key: value for key, value in (shared_options or {}).items() if key in known}
        return part_type(**(shared | given))
