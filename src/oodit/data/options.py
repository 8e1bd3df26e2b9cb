"""What the user said about how to read the training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oodit.data.readers.hints import Hints
from oodit.data.roles import Roles


@dataclass(frozen=True)
class ReadingOptions:
    kind: str | None = None
    roles: Roles = field(default_factory=Roles)
    text: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    #: From a column's name to the name of its type.
    types: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    time: str | None = None
    series: str | None = None

    def named_columns(self) -> list[str]:
        single = [name for name in (self.text, self.time, self.series) if name is not None]
        return [*self.roles.names(), *single, *self.ignore, *self.keep, *self.types]

    @property
    def in_time(self) -> bool:
        return self.time is not None or self.series is not None or self.kind == "series"

    def hints(self) -> Hints:
        kind = "table" if self.in_time else self.kind
        return Hints(for_fit=True, kind=kind, columns=self.named_columns(), sheet=self.sheet)
