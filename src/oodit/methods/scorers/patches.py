from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer, required
from oodit.numerics.geometry.coreset import UNIT_LENGTH, coreset
from oodit.numerics.geometry.neighbours import Neighbours

#: The bank is chosen among at most this many times as many patches.
_CANDIDATES = 12
_TOP_SHARE = 0.01
#: A patch takes this share from each neighbour. A defect shows in several, and noise in one.
_BLUR = 0.1


def _blurring(side: int) -> Array:
    neighbours = _BLUR * (np.eye(side, k=1) + np.eye(side, k=-1))
    return np.asarray(neighbours + np.diag(1 - neighbours.sum(axis=1)))


def mean_of_highest(values: Array, count: int) -> Array:
    """For each input."""
    return np.asarray(np.sort(values.reshape(len(values), -1), axis=1)[:, -count:].mean(axis=1))


@dataclass(eq=False)
class PatchKnn(Scorer):
    """How far a photo's strangest patches lie from every known patch.

    The mean cosine distance of the top 1%, to a coreset of the training patches: PatchCore (Roth
    et al. 2022), scored as in AnomalyDINO (Damm et al. 2025). It gives a map too.
    """

    name = "patch-knn"
    stores_examples = True
    needs = frozenset({"patches"})
    symptom = "has an area unlike any in the known photos"

    max_patches: int = option(4096, "keep at most this many training patches", 1, 200_000)

    #: (patches, width), int8.
    bank: Array = fitted()
    #: The rows and columns of patches in a photo.
    grid: list[int] = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        patches = required(training.patches)
        self.grid = list(patches.shape[1:3])
        rows = patches.reshape(-1, patches.shape[-1])
        if len(rows) > (most := _CANDIDATES * self.max_patches):
            rows = rows[np.random.default_rng(seed).choice(len(rows), most, replace=False)]
        self.bank = rows[coreset(rows, self.max_patches, seed)]

    def after_load(self) -> None:
        if self.bank.ndim != 2 or not self.bank.size or len(self.grid) != 2:
            raise ValueError("the bank of patches is not a matrix")

    @cached_property
    def _search(self) -> Neighbours:
        return Neighbours(self.bank.astype(np.float32))

    @property
    def top(self) -> int:
        return max(1, round(_TOP_SHARE * self.grid[0] * self.grid[1]))

    def blurred(self, grids: Array) -> Array:
        """It runs on a graph's tensors too."""
        found: Array = _blurring(self.grid[0]) @ grids @ _blurring(self.grid[1])
        return found

    def distances(self, encoding: Encoding) -> Array:
        """(inputs, rows, columns)"""

        def search() -> Array:
            patches = required(encoding.patches)
            found = self._search.nearest(patches.reshape(-1, patches.shape[-1]), 1)[0]
            return self.blurred(((found / UNIT_LENGTH) ** 2 / 2).reshape(patches.shape[:3]))

        return encoding.shared(self, search)

    def score(self, encoding: Encoding) -> Array:
        return mean_of_highest(self.distances(encoding), self.top)
