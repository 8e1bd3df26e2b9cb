"""A few rows that lie near to all the others."""

import numpy as np

from oodit.core import Array
from oodit.numerics.byte_products import ByteSearch

#: Patch features are unit vectors times this, as bytes.
UNIT_LENGTH = 127
#: Each round picks this many rows, from among the farthest few times as many.
_PICKS, _CANDIDATES = 256, 1024


def coreset(rows: Array, size: int, seed: int, drawn: float = 0) -> Array:
    """The places of up to `size` rows, each about the farthest from those before it.

    That is the greedy k-centre of Sener and Savarese (2018). It goes in rounds, so that nearly all
    the work is in products of matrices. `rows` are bytes, whose products are exact in float32.
    A share `drawn` of the rows are picked at random first.
    """
    if len(rows) <= size:
        return np.arange(len(rows))
    first = max(min(_PICKS, size // 8 + 1), int(drawn * size))
    picks = np.random.default_rng(seed).choice(len(rows), first, replace=False)
    chosen, distances = [picks], np.full(len(rows), np.inf, np.float32)
    while (left := size - sum(map(len, chosen))) and len(picks):
        np.minimum(distances, ByteSearch(rows[picks]).squared_distances(rows), out=distances)
        farthest = np.argsort(-distances, kind="stable")[:_CANDIDATES]
        points = rows[farthest].astype(np.float32)
        picks = farthest[_farthest_first(points, distances[farthest], min(_PICKS, left))]
        chosen.append(picks)
    return np.sort(np.concatenate(chosen))


def _farthest_first(points: Array, distances: Array, count: int) -> list[int]:
    products = points @ points.T
    squares = np.diag(products)
    picks: list[int] = []
    while len(picks) < count and distances.max() > 0:
        picks.append(pick := int(distances.argmax()))
        distances = np.minimum(distances, squares + squares[pick] - 2 * products[pick])
    return picks
