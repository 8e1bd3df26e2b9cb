"""Fitted objects as JSON and arrays, and back.

In the JSON, `{"$array": NAME}` stands for an array, `{"$dict": ...}` for a dictionary, and
`{"$object": N}` for the Nth object. An object has a `type`, a `version` and a `state`, and refers
only to earlier objects.
"""

from typing import Any

import numpy as np

from oodit.core import Array, Stateful
from oodit.core.stored import NewerStateError
from oodit.errors import InputError
from oodit.persistence.stored_types import stored_class, stored_name


class ObjectWriter:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.objects: list[dict[str, Any]] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, place: str = "") -> Any:
        """`place` names the field that holds the value, for those who look inside the file."""
        if isinstance(value, Stateful):
            return {"$object": self._number(value)}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = f"{place}#{len(self.arrays)}"
            # safetensors would write any other layout scrambled.
            self.arrays[name] = np.require(value, requirements="C")
            return {"$array": name}
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"$dict": {key: self.encode(item, place) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [self.encode(item, place) for item in value]
        plain = value.item() if isinstance(value, np.generic) else value
        if plain is None or isinstance(plain, str | int | float):
            return plain
        raise InputError(f"A model file holds JSON values and numeric arrays, not {value!r:.60}.")

    def _number(self, value: Stateful) -> int:
        """An object that several views share is stored once."""
        if id(value) not in self._numbers:
            name = stored_name(type(value))
            state = {key: self.encode(item, f"{name}.{key}") for key, item in value.state().items()}
            self._numbers[id(value)] = len(self.objects)
            self.objects.append({"type": name, "version": value.version(), "state": state})
        return self._numbers[id(value)]


class ObjectReader:
    def __init__(self, arrays: dict[str, Array], title: str) -> None:
        self.arrays = arrays
        self.title = title
        self.objects: list[Stateful] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$dict" in value:
            return {key: self.decode(item) for key, item in value["$dict"].items()}
        if "$array" in value:
            return self.arrays[value["$array"]]
        return self.objects[value["$object"]]

    def add(self, entry: dict[str, Any]) -> None:
        """Restore the next object."""
        name = entry["type"]
        stored = stored_class(name)
        if stored is None:
            raise InputError(
                f"{self.title} uses {name!r:.80}, which is not registered here. Install the "
                "package that offers it, or upgrade oodit."
            )
        try:
            state = stored.upgraded(self.decode({"$dict": entry["state"]}), entry["version"])
        except NewerStateError as error:
            package = stored.__module__.partition(".")[0]
            raise InputError(
                f"{self.title} uses {error} of {name}, from a newer {package}: upgrade {package}."
            ) from error
        self.objects.append(stored.from_state(state))
