"""What representations and scorers have in common: a name, checked options, and a registry."""

import importlib
import math
import typing
from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, ClassVar, Generic, Literal, TypeVar

from oodit.components.spec import format_part, parse_part
from oodit.errors import InputError, suggest
from oodit.state import Stateful

_TYPE_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "a name",
    NoneType: "auto",
}


def option(default: Any, meaning: str, low: float = -math.inf, high: float = math.inf) -> Any:
    """A field that a view's spec can set. `None` is spelled `auto`; the bounds are inclusive."""
    return field(default=default, metadata={"meaning": meaning, "low": low, "high": high})


@dataclass(eq=False)
class Part(Stateful):
    name: ClassVar[str]
    #: Out of "labels", "logits" and "reconstruction".
    needs: ClassVar[frozenset[str]] = frozenset()
    #: Too costly to fit once per fold, so a detector that has this part calibrates on a split.
    slow: ClassVar[bool] = False
    #: Whether it writes `encode_graph` or `score_graph`, so that a detector with it can export.
    exportable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        hints = typing.get_type_hints(type(self))
        for entry in self.options():
            value, hint = getattr(self, entry.name), hints[entry.name]
            low, high = entry.metadata["low"], entry.metadata["high"]
            if not _fits(value, hint, low, high):
                raise InputError(
                    f"{self.name}: {entry.name} must be {_expected(hint)}{_bounds(low, high)}, "
                    f"not {value!r}."
                )

    def attach(self, own: Sequence[Any]) -> None:
        """After loading: find what the file does not hold among the objects passed to `load`."""

    @classmethod
    def options(cls) -> list[Field[Any]]:
        return [entry for entry in fields(cls) if "meaning" in entry.metadata]

    @property
    def spec(self) -> str:
        """The shortest text that builds this part again."""
        values = {
            entry.name: (getattr(self, entry.name), entry.default) for entry in self.options()
        }
        changed = {name: value for name, (value, default) in values.items() if value != default}
        return format_part(self.name, changed)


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


PartType = TypeVar("PartType", bound=Part)


@dataclass(frozen=True)
class Registry(Generic[PartType]):
    """Names to classes. A module is imported when its part is asked for, to keep torch out."""

    role: str
    package: str
    locations: dict[str, str]

    def __getitem__(self, name: str) -> type[PartType]:
        if name not in self.locations:
            raise InputError(f"There is no {self.role} {name!r}. {suggest(name, self.locations)}")
        module, _, attribute = self.locations[name].rpartition(".")
        found: type[PartType] = getattr(
            importlib.import_module(f"{self.package}.{module}"), attribute
        )
        return found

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
