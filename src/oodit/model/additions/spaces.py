"""The spaces in which a model already measures distances to its known inputs."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from oodit.core import Array, Encoding, Stateful
from oodit.methods.scorers.neighbours import NeighbourScorer, Reference
from oodit.model.ensemble import ViewEnsemble
from oodit.model.explaining import Examples
from oodit.numerics.formulas import nearest
from oodit.numerics.geometry.neighbours import Neighbours

_NEIGHBOURS = 3
TINY = 1e-9
#: A share of the distance to the nearest training input, or of their spread.
_SAME = 0.02
#: With fewer, a whitening suits its own rows noticeably better than new ones.
_ROWS_PER_AXIS = 10


class Placed(NamedTuple):
    """Some inputs, with an entry or a column for each space."""

    points: list[Array]
    #: The mean distance to the nearest training inputs, and in the first space the least.
    distances: Array
    nearest: Array

    def take(self, rows: Array) -> "Placed":
        return Placed(
            [each[rows] for each in self.points], self.distances[rows], self.nearest[rows]
        )


@dataclass(eq=False)
class Space(Stateful):
    #: The spec of its representation.
    key: str
    reference: Reference
    #: Whether it was so fitted to the training inputs that they lie closer than new ones will.
    flatters: bool = False

    @property
    def depth(self) -> int:
        return min(_NEIGHBOURS, self.reference.depth)

    def search_of(self, points: Array) -> Neighbours:
        return Neighbours(points, self.reference.neighbours.norm)


def spaces_of(ensemble: ViewEnsemble, examples: Examples | None, is_given: bool) -> list[Space]:
    """Those that hold the same training inputs as the first. There may be none.

    If calibration data `is_given`, the user's network may have learnt the training inputs.
    """
    views = ensemble.views
    searches = {v.scorer.reference: v.key for v in views if isinstance(v.scorer, NeighbourScorer)}
    if not searches and examples is not None:
        reference = Reference(None, False, None, depth=_NEIGHBOURS)
        reference.neighbours = examples.neighbours
        searches = {reference: views[0].key}
    found: list[Space] = []
    for reference, key in searches.items():
        count, width = reference.neighbours.reference.shape
        is_overfitted = reference.whitening is not None and count < _ROWS_PER_AXIS * width
        part = ensemble.representations[key]
        is_learnt = part.slow or (is_given and part.frozen and part.may_know_training_data())
        if not found or count == len(found[0].reference.neighbours.reference):
            found.append(Space(key, reference, is_overfitted or is_learnt))
    return found


@dataclass(eq=False)
class HeldOutInputs(Stateful):
    """Known inputs that no view was fitted on, to calibrate what an update adds."""

    MOST: ClassVar[int] = 1000

    #: By the key of each space.
    latents: dict[str, Array]

    @classmethod
    def of(cls, spaces: list[Space], encodings: dict[str, Encoding]) -> Self | None:
        """None where the training inputs will do."""
        if not any(space.flatters for space in spaces):
            return None
        return cls({space.key: encodings[space.key].latent for space in spaces})

    def __len__(self) -> int:
        return len(next(iter(self.latents.values())))

    def placed(self, spaces: list[Space]) -> Placed:
        return place(spaces, {key: Encoding(latent) for key, latent in self.latents.items()})


def place(spaces: list[Space], encodings: dict[str, Encoding]) -> Placed:
    found = [each.reference.nearest(encodings[each.key], each.depth)[0] for each in spaces]
    points = [each.reference.place(encodings[each.key].latent) for each in spaces]
    return Placed(points, np.column_stack([each.mean(axis=1) for each in found]), found[0][:, 0])


def distances_to(searches: list[Neighbours], points: list[Array]) -> Array:
    """(inputs, spaces): the mean distance to the nearest few."""
    pairs = zip(searches, points, strict=True)
    return np.column_stack([nearest(each, s, _NEIGHBOURS)[0].mean(axis=1) for s, each in pairs])


def radii_of(space: Space, points: Array) -> Array:
    """So near to each point, another is the same input again, perhaps rounded otherwise."""
    known = space.reference.neighbours
    low, high = np.quantile(known.reference[:1000], [0.1, 0.9], axis=0)
    spacing = np.minimum(known.nearest(points, 1)[0][:, 0], np.linalg.norm(high - low))
    return np.asarray(_SAME * spacing + 1e-6 * np.linalg.norm(points.astype(float), axis=1) + TINY)


def are_among(space: Space, points: Array, others: Array) -> Array:
    """Whether each point is one of the others again."""
    return np.asarray(space.search_of(others).nearest(points, 1)[0][:, 0] < radii_of(space, points))
