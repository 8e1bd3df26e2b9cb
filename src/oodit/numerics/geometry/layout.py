"""How far each area of a photo lies from what the known photos show in about that place."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from oodit.core import Array, Stateful
from oodit.numerics.geometry.coreset import UNIT_LENGTH

#: An area is at least this many patches a side, and a photo has at most about this many areas.
_LEAST_SIDE, _MOST_AREAS = 2, 1024
#: It keeps this many areas in all, or this many photos if that is more.
_AREAS_KEPT, _PHOTOS_KEPT = 10_240, 16
#: This share of the known photos have no area beyond the margin.
_WITHIN_MARGIN = 0.9


def areas_along(patches: int, areas: int) -> Array:
    """The area that each patch lies in."""
    return np.arange(patches) * areas // patches


def _summed(patches: Array, grid: tuple[int, ...]) -> Array:
    """(areas, photos, width). They are whole numbers, so their products are exact in float32."""
    for axis, count in enumerate(grid, 1):
        starts = np.searchsorted(areas_along(patches.shape[axis], count), np.arange(count))
        patches = np.add.reduceat(patches, starts, axis, np.int16)
    return patches.reshape(len(patches), math.prod(grid), -1).swapaxes(0, 1).astype(np.float32)


def lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(np.square(vectors).sum(-1, np.float64), 1)))


@dataclass(eq=False)
class Layout(Stateful):
    """What an area shows must be known near there, and what is known there must be shown near it.
    The second finds a missing part. Near is one area in any direction. If the known photos are not
    aligned, they differ from each other so much that the margin leaves nothing to find."""

    #: (rows, columns, width, photos), int8: vectors of the length `UNIT_LENGTH`.
    known: Array
    #: The cosine distance up to which an area is in its place.
    margin: float

    @classmethod
    def fit(cls, patches: Array) -> Self:
        """From (photos, rows, columns, width)."""
        shape = patches.shape[1:3]
        side = max(_LEAST_SIDE, math.ceil(math.sqrt(math.prod(shape) / _MOST_AREAS)))
        grid = tuple(max(1, round(length / side)) for length in shape)
        count = min(len(patches), max(_PHOTOS_KEPT, _AREAS_KEPT // math.prod(grid)))
        areas = _summed(patches[np.arange(count) * len(patches) // count], grid)
        unit = np.rint(areas * (UNIT_LENGTH / lengths(areas))[..., None]).astype(np.int8)
        layout = cls(np.ascontiguousarray(unit.swapaxes(1, 2)).reshape(*grid, -1, count), 2.0)
        if count > 1:
            farthest = layout._distances(areas, are_known=True).max(axis=0)
            layout.margin = float(np.quantile(farthest, _WITHIN_MARGIN))
        return layout

    def after_load(self) -> None:
        if self.known.ndim != 4 or not self.known.size:
            raise ValueError("the layout is not a grid of areas")

    @property
    def grid(self) -> tuple[int, ...]:
        return self.known.shape[:2]

    @cached_property
    def neighbours(self) -> tuple[Array, Array]:
        """(areas, 9): those around each. Then where each stands in the flattened first array, in
        the row of each of its neighbours."""
        places = np.pad(np.arange(math.prod(self.grid)).reshape(self.grid), 1, "edge")
        around = np.lib.stride_tricks.sliding_window_view(places, (3, 3)).reshape(-1, 9)
        is_itself = around[around] == np.arange(len(around))[:, None, None]
        return around, 9 * around + is_itself.argmax(axis=2)

    @cached_property
    def _floats(self) -> Array:
        return self.known.reshape(-1, *self.known.shape[2:]).astype(np.float32)

    def _distances(self, areas: Array, are_known: bool = False) -> Array:
        """(areas, photos). If they `are_known`, each is compared with only the others."""
        around, back = self.neighbours
        best = np.empty((*around.shape, areas.shape[1]))
        for step, places in enumerate(around.T):
            products = areas[places] @ self._floats
            if are_known:
                products[:, np.eye(areas.shape[1], dtype=bool)] = -np.inf
            best[:, step] = products.max(axis=2)
        best /= UNIT_LENGTH * lengths(areas)[around]
        belongs, is_there = best.reshape(around.size, -1)[back].max(axis=1), best.max(axis=1)
        return np.asarray(1 - np.minimum(belongs, is_there))

    def excess(self, patches: Array) -> Array:
        """(photos, rows, columns): for each patch, how far its area lies beyond the margin."""
        beyond = np.maximum(self._distances(_summed(patches, self.grid)) - self.margin, 0)
        rows, columns = map(areas_along, patches.shape[1:3], self.grid)
        return np.asarray(beyond.T[:, rows[:, None] * self.grid[1] + columns])
