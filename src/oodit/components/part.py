"""What representations and scorers have in common: a name and checked options."""

import typing
from collections.abc import Sequence
from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar

from oodit.components.options import check_option, is_option
from oodit.components.spec import format_part
from oodit.state import Stateful


@dataclass(eq=False)
class Part(Stateful):
    #: "representation" or "scorer".
    role: ClassVar[str]
    name: ClassVar[str]
    #: Out of "labels", "logits", "reconstruction" and "patches".
    needs: ClassVar[frozenset[str]] = frozenset()
    #: Too costly to fit once per fold, so a detector that has this part calibrates on a split.
    slow: ClassVar[bool] = False
    #: Whether it writes `encode_graph` or `score_graph`, so that a detector with it can export.
    exportable: ClassVar[bool] = False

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
