"""Finding images that were resized, recompressed or brightened from one another."""

import numpy as np

from oodit.core import Array
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import as_latent, unit_rows
from oodit.numerics.pixels import resized

_SIDE = 16
#: An image may have up to one fewer near copies than this.
_NEIGHBOURS = 12
#: Between thumbnails as unit vectors. It is a correlation of 0.97.
_FURTHEST = 0.25
#: Photos of one product, or plain gradients, are all that close. Copies are far closer still.
_SHARE_OF_USUAL = 0.3


def near_copies(pixels: Array) -> Array:
    """From (images, channels, height, width) to (pairs, 2)."""
    height, width = (min(side, _SIDE) for side in pixels.shape[2:])
    grey = resized(pixels.mean(axis=1, keepdims=True), height, width).reshape(len(pixels), -1)
    # Exact copies count once, so that they cannot crowd out the other neighbours.
    distinct, firsts, inverse = np.unique(grey, axis=0, return_index=True, return_inverse=True)
    is_plain = np.ptp(distinct, axis=1) < 1e-6
    exact: Array = np.column_stack([np.arange(len(grey)), firsts[inverse]])[~is_plain[inverse]]
    distinct, firsts = distinct[~is_plain], firsts[~is_plain]
    if len(distinct) < 3:
        return exact
    points = as_latent(unit_rows(distinct - distinct.mean(axis=1, keepdims=True)))
    distances, places = Neighbours(points).nearest(points, _NEIGHBOURS + 1)
    usual = np.minimum(distances[:, -1:], distances[places, -1])
    rows, ranks = np.nonzero(distances < np.minimum(_FURTHEST, _SHARE_OF_USUAL * usual))
    return np.vstack([exact, np.column_stack([firsts[rows], firsts[places[rows, ranks]]])])
