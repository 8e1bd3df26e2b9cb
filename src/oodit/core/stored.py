"""How a fitted object hands its state to the model file, and gets it back."""

from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, Self

State = dict[str, Any]
#: Takes the state that one version of a type saved, and gives that of the next version.
Migration = Callable[[State], State]


class NewerStateError(Exception):
    """The state was saved by a later version of its class."""


def fitted(*, older: Any = MISSING) -> Any:
    """Declare a field that `fit` fills in, and that the model file stores.

    Args:
        older: Its value in models that were saved before the field existed.
    """
    return field(init=False, repr=False, default=None, metadata={"older": older})


@dataclass(eq=False)
class Stateful:
    """A dataclass whose fields are JSON values, arrays, other `Stateful`s, or lists and dicts of
    those. The fields are part of the model format.

    A new field needs only a value for older files: its default, or `older=`. Any other change
    needs one more entry in `migrations`, which raises the type's version.
    """

    migrations: ClassVar[tuple[Migration, ...]] = ()

    @classmethod
    def version(cls) -> int:
        return 1 + len(cls.migrations)

    def state(self) -> State:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @classmethod
    def upgraded(cls, state: State, version: int) -> State:
        """The state that `version` saved, as today's version would have saved it."""
        if version > cls.version():
            raise NewerStateError(f"version {version}")
        if version < 1:
            raise ValueError(f"there is no version {version}")
        for migrate in cls.migrations[version - 1 :]:
            state = migrate(state)
        known = {entry.name: entry for entry in fields(cls)}
        if extra := sorted(state.keys() - known.keys()):
            raise NewerStateError(f"the field {extra[0]}")
        return {name: state[name] if name in state else _older(known[name]) for name in known}

    @classmethod
    def from_state(cls, state: State) -> Self:
        restored = cls(**{entry.name: state[entry.name] for entry in fields(cls) if entry.init})
        for entry in fields(cls):
            if not entry.init:
                setattr(restored, entry.name, state[entry.name])
        restored.after_load()
        return restored

    def after_load(self) -> None:
        """Rebuild what is not stored, and raise ValueError if the state is inconsistent."""


def _older(entry: Field[Any]) -> Any:
    default = entry.default if entry.default_factory is MISSING else entry.default_factory()
    value = entry.metadata.get("older", default)
    if value is MISSING:
        raise ValueError(f"the field {entry.name} is missing")
    return value
