"""At what size a photo is read in detail, and how that is cut into tiles."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oodit.core import Array

#: Attention costs the square of a tile's patches, so a tile has about this many a side.
_SIDE = 32
#: Tiles overlap by at least this many patches. So no patch that is used lies at a cut edge.
_OVERLAP = 4
#: A photo is shrunk to one tile, but by no more than this, so that 10 pixels remain 4. It is never
#: enlarged.
_LEAST_SCALE = 0.4
#: That is 40 megapixels at the least scale.
_MOST_PATCHES = 32_768
_LONGEST_SIDE = 8192


def detail_size(size: Sequence[int], patch: int, side: int | None = None) -> list[int]:
    """A height and a width in whole patches, in the photo's own proportions. With `side`, they
    cover as much as a square of that."""
    root = math.sqrt(math.prod(size))
    scale = min(max(_SIDE * patch / root, _LEAST_SCALE), 1) if side is None else side / root
    scale = min(scale, math.sqrt(_MOST_PATCHES) * patch / root, (_LONGEST_SIDE - patch) / max(size))
    return [patch * max(-(-32 // patch), round(length * scale / patch)) for length in size]


class Tiling(NamedTuple):
    """All in patches."""

    #: The rows and columns of each tile.
    shape: tuple[int, int]
    #: The top and the left of each.
    corners: list[tuple[int, int]]
    #: (rows, columns): the place of each of the photo's patches, among those of all the tiles in
    #: turn. It comes from the tile whose middle is nearest.
    sources: Array

    @classmethod
    def of(cls, rows: int, columns: int) -> "Tiling":
        most = _SIDE * (_SIDE + 2)
        width, lefts, across = _cut(columns, max(_SIDE, most // rows))
        height, tops, down = _cut(rows, max(_SIDE, most // width))
        tiles = down[:, None] * len(lefts) + across
        within = (
            (np.arange(rows) - tops[down])[:, None] * width + np.arange(columns) - lefts[across]
        )
        corners = [(int(top), int(left)) for top in tops for left in lefts]
        return cls((height, width), corners, tiles * height * width + within)

    def tiles(self, pixels: Array, patch: int) -> list[Array]:
        height, width = (patch * side for side in self.shape)
        return [
            pixels[patch * top :, patch * left :][:height, :width] for top, left in self.corners
        ]

    def joined(self, features: Sequence[Array]) -> Array:
        """(rows, columns, width), from the features of each tile."""
        return np.asarray(np.concatenate(features).reshape(-1, features[0].shape[-1])[self.sources])


def _cut(length: int, most: int) -> tuple[int, Array, Array]:
    """The length of equal pieces, where each starts, and the one that each place is read from."""
    count = max(1, math.ceil((length - _OVERLAP) / (most - _OVERLAP)))
    piece = math.ceil((length + (count - 1) * _OVERLAP) / count)
    starts = np.linspace(0, length - piece, count).round().astype(int)
    return (
        piece,
        starts,
        np.abs(np.arange(length)[:, None] - starts - (piece - 1) / 2).argmin(axis=1),
    )
