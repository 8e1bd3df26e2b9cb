"""What the user said about how to read the training data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from oodit.data.roles import Roles


@dataclass(frozen=True)
class ReadingOptions:
    kind: str | None = None
    roles: Roles = field(default_factory=Roles)
    text: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()

    def named_columns(self) -> list[str]:
        return [*self.roles.names(), *filter(None, [self.text]), *self.ignore, *self.keep]

    @property
    def wants_table(self) -> bool:
        return self.kind == "table" or bool(self.named_columns())
