"""How far each area of a photo lies from what the known photos show in about that place."""

import math
from collections.abc import Sequence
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
#: A part that is out of its place shows in at least this many areas, and a speck in one.
_FARTHEST = 5
#: Photos are aligned if moving them by half their size makes them this many times as far.
_ALIGNED = 2


def _areas_along(patches: int, areas: int) -> Array:
    """The area that each patch lies in."""
    return np.arange(patches) * areas // patches


def summing(patches: int, areas: int) -> Array:
    """(areas, patches): it adds up the patches of each area."""
    return np.eye(areas, dtype=np.float32)[:, _areas_along(patches, areas)]


def _summed(patches: Array, grid: tuple[int, ...]) -> Array:
    """(areas, photos, width). They are whole numbers, so their products are exact in float32."""
    rows, columns = map(summing, patches.shape[1:3], grid)
    areas = (rows @ (columns @ one.astype(np.float32)).reshape(len(one), -1) for one in patches)
    return np.stack([each.reshape(math.prod(grid), -1) for each in areas], axis=1)


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(np.square(vectors).sum(-1, np.float64), 1)))


@dataclass(eq=False)
class Layout(Stateful):
    """What an area shows must be known near there, and what is known there must be shown near it.
    The second finds a missing part. Near is one area in any direction. The margin is how far the
    known photos usually lie from each other, and far more if they are not aligned."""

    #: (rows, columns, width, photos), int8: vectors of the length `UNIT_LENGTH`.
    known: Array
    #: Up to this mean cosine distance of a photo's `top` farthest areas, all is in its place.
    margin: float

    @classmethod
    def fit(cls, patches: Array) -> Self:
        """From (photos, rows, columns, width)."""
        shape = patches.shape[1:3]
        side = max(_LEAST_SIDE, math.ceil(math.sqrt(math.prod(shape) / _MOST_AREAS)))
        grid = tuple(max(1, round(length / side)) for length in shape)
        count = min(len(patches), max(_PHOTOS_KEPT, _AREAS_KEPT // math.prod(grid)))
        areas = _summed(patches[np.arange(count) * len(patches) // count], grid)
        unit = np.rint(areas * (UNIT_LENGTH / _lengths(areas))[..., None]).astype(np.int8)
        layout = cls(np.ascontiguousarray(unit.swapaxes(1, 2)).reshape(*grid, -1, count), 2.0)
        if count > 1:
            moved = np.roll(areas.reshape(*grid, count, -1), [side // 2 for side in grid], (0, 1))
            own, by_chance = map(layout._farthest, (areas, moved.reshape(areas.shape)))
            usual, high = np.quantile(own, [0.5, 0.9])
            layout.margin = float(usual + max(_ALIGNED * high - np.median(by_chance), 0))
        return layout

    def _farthest(self, areas: Array) -> Array:
        """For each known photo, the mean distance of its `top` areas from the other photos."""
        farthest = np.sort(self._distances(areas, are_known=True), axis=0)[-self.top :]
        return np.asarray(farthest.mean(axis=0))

    def after_load(self) -> None:
        if self.known.ndim != 4 or not self.known.size:
            raise ValueError("the layout is not a grid of areas")

    @property
    def grid(self) -> tuple[int, ...]:
        return self.known.shape[:2]

    @property
    def top(self) -> int:
        return min(_FARTHEST, math.prod(self.grid))

    def areas_of(self, grid: Sequence[int]) -> Array:
        """(rows, columns): the area that each patch of such a grid lies in."""
        rows, columns = map(_areas_along, grid, self.grid)
        return np.asarray(rows[:, None] * self.grid[1] + columns)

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
        best /= UNIT_LENGTH * _lengths(areas)[around]
        belongs, is_there = best.reshape(around.size, -1)[back].max(axis=1), best.max(axis=1)
        return np.asarray(1 - np.minimum(belongs, is_there))

    def excess(self, patches: Array) -> Array:
        """(photos, areas): how far each lies beyond the margin. Within it, that is negative."""
        return np.asarray(self._distances(_summed(patches, self.grid)).T - self.margin)
