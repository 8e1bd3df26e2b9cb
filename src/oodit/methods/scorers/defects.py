from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oodit.core import Array, Encoding, fitted, runtime
from oodit.methods.part import option
from oodit.methods.scorers.base import required
from oodit.methods.scorers.patches import PatchKnn, mean_of_highest
from oodit.numerics.byte_products import ByteSearch
from oodit.numerics.geometry.coreset import UNIT_LENGTH, coreset
from oodit.numerics.geometry.layout import Layout
from oodit.numerics.geometry.scaling import unit_rows

#: The bank is chosen among this many times as many patches. This share of it is drawn at random,
#: so that common patches lie near, and the rest covers the rare ones.
_CANDIDATES, _DRAWN = 5, 0.75
#: A defect may be this few patches, however large the photo.
_TOP = 3
#: A photo's level is the distance that this share of its patches exceed. A part of that is
#: forgiven, up to a level of this many times the usual one.
_ABOVE_LEVEL, FORGIVEN, _LEEWAY = 0.1, 0.7, 1.5
_PHOTOS_TRIED = 4
#: An area is a mean of patches, so its distances are smaller than theirs.
PLACE_WEIGHT = 2
#: A whole photo may lie this much farther from the centre than nine known photos in ten, which no
#: change of light reaches. Beyond that it shows something else, and must outscore any speck.
_WHOLE_LEEWAY, WHOLE_WEIGHT = 0.15, 4


def _wholes(patches: Array) -> Array:
    """For each photo, the sum of its patches."""
    return np.asarray(patches.sum(axis=(1, 2), dtype=np.float64))


@dataclass(eq=False)
class Defects(PatchKnn):
    """How far a photo's strangest spot stands out from the rest of it.

    Each patch gets its cosine distance to the nearest known patch (Damm et al. 2025). Another light
    or compression lifts every patch a little, so most of the photo's own level is taken off, though
    never much more than known photos have. The score is the mean of the top three patches, plus
    what the five areas that are most out of place exceed the known photos by. It also rises if
    the mean of all the patches is far off, as for a blank frame. It gives a map too.
    """

    name = "defects"
    symptom = "has an area unlike the known photos, or out of its place"
    is_log_normal = True

    max_patches: int = option(8192, "keep at most this many training patches", 1, 200_000)
    by_place: bool = option(True, "false: a part may lie anywhere in the photo")

    #: No higher level is forgiven.
    most_level: float = fitted()
    layout: Layout | None = fitted()
    #: The direction of the mean known patch, and the cosine with it that a photo should reach.
    centre: Array = fitted()
    least_cosine: float = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        patches, random = required(training.patches), np.random.default_rng(seed)
        self.grid = list(patches.shape[1:3])
        rows = patches.reshape(-1, patches.shape[-1])
        places = random.permutation(len(rows))[: _CANDIDATES * self.max_patches]
        places = places[coreset(rows[places], self.max_patches, seed, _DRAWN)]
        self.bank, owners = rows[places], places // (len(rows) // len(patches))
        levels = [
            self._levels(self._nearest(ByteSearch(self.bank[owners != one]), patches[[one]]))[0]
            for one in random.permutation(len(patches))[:_PHOTOS_TRIED]
            if np.any(owners != one)
        ]
        self.most_level = _LEEWAY * float(np.median(levels or [0]))
        self.layout = Layout.fit(patches) if self.by_place else None
        wholes = _wholes(patches)
        total = wholes.sum(axis=0, keepdims=True)
        self.centre = unit_rows(total)[0]
        cosines = np.sum(unit_rows(wholes) * unit_rows(total - wholes), axis=1)
        self.least_cosine = float(np.quantile(cosines, 0.1)) - _WHOLE_LEEWAY

    @cached_property
    def _bytes(self) -> ByteSearch:
        return ByteSearch(self.bank)

    @property
    def top(self) -> int:
        return min(_TOP, self.grid[0] * self.grid[1])

    @property
    def above_level(self) -> int:
        """The level is the least of this many of the highest distances."""
        return max(1, round(_ABOVE_LEVEL * self.grid[0] * self.grid[1]))

    def _nearest(self, search: ByteSearch, patches: Array) -> Array:
        rows = patches.reshape(-1, patches.shape[-1])
        blocks = [rows[some] for some in runtime.even_slices(len(rows), 4096)]
        squares = np.concatenate(runtime.in_threads(search.squared_distances, blocks))
        return np.asarray(squares.reshape(patches.shape[:3]) / (2 * UNIT_LENGTH**2))

    def _levels(self, grids: Array) -> Array:
        return np.sort(grids.reshape(len(grids), -1), axis=1)[:, -self.above_level]

    def _spots(self, encoding: Encoding) -> Array:
        def search() -> Array:
            grids = self._nearest(self._bytes, required(encoding.patches))
            grids -= FORGIVEN * np.minimum(self._levels(grids), self.most_level)[:, None, None]
            return self.blurred(grids)

        return encoding.shared(self, search)

    def _misplaced(self, layout: Layout, encoding: Encoding) -> Array:
        return encoding.shared(layout, lambda: layout.excess(required(encoding.patches)))

    def distances(self, encoding: Encoding) -> Array:
        if self.layout is None:
            return self._spots(encoding)
        beyond = np.maximum(self._misplaced(self.layout, encoding), 0)
        by_place = self.blurred(beyond[:, self.layout.areas_of(self.grid)])
        return np.asarray(self._spots(encoding) + PLACE_WEIGHT * by_place)

    def score(self, encoding: Encoding) -> Array:
        scores = mean_of_highest(self._spots(encoding), self.top)
        cosines = unit_rows(_wholes(required(encoding.patches))) @ self.centre
        scores += WHOLE_WEIGHT * np.maximum(self.least_cosine - cosines, 0)
        if self.layout is not None:
            beyond = mean_of_highest(self._misplaced(self.layout, encoding), self.layout.top)
            scores += PLACE_WEIGHT * np.maximum(beyond, 0)
        return scores
