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

    def named_columns(self) -> list[str]:
        text = [] if self.text is None else [self.text]
        return [*self.roles.names(), *text, *self.ignore, *self.keep, *self.types]

    def hints(self) -> Hints:
        return Hints(for_fit=True, kind=self.kind, columns=self.named_columns(), sheet=self.sheet)
