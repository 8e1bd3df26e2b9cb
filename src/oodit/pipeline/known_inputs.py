"""Naming the known input that a new one is most like."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.cells import as_text, object_array
from oodit.state import Stateful

EXCERPT_CHARACTERS = 80


@dataclass(eq=False)
class KnownInputs(Stateful):
    """One entry for each input in the reference of `ViewEnsemble.first_search`."""

    #: An array of whole numbers, or a list of texts.
    ids: Any
    #: The start of each, for a kind that can be quoted.
    excerpts: list[str] | None

    @classmethod
    def of(cls, ids: Array, excerpts: list[str] | None) -> "KnownInputs":
        return cls(ids if ids.dtype.kind in "iu" else [as_text(id_) for id_ in ids], excerpts)

    @property
    def are_numbered(self) -> bool:
        return isinstance(self.ids, np.ndarray)

    def ids_at(self, places: Array) -> Array:
        if self.are_numbered:
            return np.asarray(self.ids[places], object)
        return object_array([self.ids[place] for place in places.tolist()])
