"""How a fitted object hands its state to `storage.py`, and gets it back."""

from dataclasses import dataclass, field, fields
from typing import Any, Self


def fitted() -> Any:
    """A field that `fit` fills in."""
    return field(init=False, repr=False, default=None)


@dataclass(eq=False)
class Stateful:
    """A dataclass whose fields are JSON values, arrays, other `Stateful`s, or lists and dicts of
    those. Field names are part of the model format: renaming one needs a migration."""

    def state(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        restored = cls(**{entry.name: state[entry.name] for entry in fields(cls) if entry.init})
        for entry in fields(cls):
            if not entry.init:
                setattr(restored, entry.name, state[entry.name])
        restored.after_load()
        return restored

    def after_load(self) -> None:
        """Rebuild what is not stored, and raise ValueError if the state is inconsistent."""
