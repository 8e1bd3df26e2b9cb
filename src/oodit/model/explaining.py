"""What a model keeps of its training inputs, to name or show the nearest to a new one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.core import Array, Stateful
from oodit.core.cells import object_array
from oodit.kinds.abilities import Explainer, Preview
from oodit.model.maps import MapScale
from oodit.numerics.geometry.neighbours import Neighbours


@dataclass(eq=False)
class Examples(Stateful):
    #: In the representation of the first view.
    neighbours: Neighbours
    previews: list[Preview]
    #: Each one's class name, or else its id.
    captions: list[str]

    def nearest(self, latent: Array, count: int) -> list[list[dict[str, Preview]]]:
        return [
            [{"preview": self.previews[i], "caption": self.captions[i]} for i in row]
            for row in self.neighbours.nearest(latent, count)[1]
        ]


@dataclass(eq=False)
class KnownInputs(Stateful):
    """One entry for each input in the reference of `ViewEnsemble.search`."""

    #: An array of whole numbers, or a list of texts.
    ids: Any
    #: The start of each, for a kind that can be quoted.
    excerpts: list[str] | None

    @property
    def are_numbered(self) -> bool:
        return isinstance(self.ids, np.ndarray)

    def ids_at(self, places: Array) -> Array:
        if self.are_numbered:
            return np.asarray(self.ids[places], object)
        return object_array([self.ids[place] for place in places.tolist()])


@dataclass(eq=False)
class Explaining(Stateful):
    """All that serves to explain a result. None of it has a part in any score."""

    explainer: Explainer | None
    examples: Examples | None
    known_inputs: KnownInputs | None
    #: None unless its inputs are images, and a view gives maps of them.
    map_scale: MapScale | None
