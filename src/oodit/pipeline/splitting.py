"""Which training inputs are held out. The members of a group always stay together."""

import itertools
import math

import numpy as np

from oodit.arrays import Array
from oodit.errors import InputError
from oodit.numerics.series.past import WARM_UP, Past

#: Cross-fitting stops once it has this many held-out scores.
ENOUGH_SCORES = 4000
#: In a series, this share of the rows comes before the first that is held out.
_FIRST_BLOCK = 0.4


def sample_of(items: Array, most: int, seed: int) -> Array:
    """At most this many of the items, sorted."""
    return np.sort(np.random.default_rng(seed).permutation(items)[:most])


def _shuffled(rows: int, groups: Array | None, seed: int) -> tuple[Array, Array]:
    """The rows in a random order of groups, and the places where that order may be cut."""
    random = np.random.default_rng(seed)
    if groups is None:
        return random.permutation(rows), np.arange(1, rows)
    distinct, inverse = np.unique(groups, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("All the inputs are in one group. Calibration needs at least 2 groups.")
    keys = random.permutation(len(distinct))[inverse]
    order = np.argsort(keys, kind="stable")
    return order, np.flatnonzero(np.diff(keys[order])) + 1


def _cut(order: Array, allowed: Array, wanted: Array) -> list[Array]:
    places = allowed[np.minimum(np.searchsorted(allowed, wanted), len(allowed) - 1)]
    return [np.sort(piece) for piece in np.split(order, np.where(wanted > 0, places, 0))]


def calibration_size(rows: int, needed: int) -> int:
    """A fifth of small data and a tenth of large, up to 5,000; more if alpha needs it."""
    usual = max(min(math.ceil(rows / 5), 500), min(rows // 10, 5000))
    return max(usual, needed) if 2 * needed <= rows else usual


def tuning_size(rows: int) -> int:
    """Inputs held out to put the views on one scale."""
    return min(max(rows // 10, min(rows // 5, 20)), 2000)


def split(rows: int, groups: Array | None, seed: int, calibration: int, tuning: int) -> list[Array]:
    """The rows for calibration, for tuning and for training. The last are never empty."""
    order, allowed = _shuffled(rows, groups, seed)
    return _cut(order, allowed, np.array([calibration, calibration + tuning]))


def folds(
    rows: int, groups: Array | None, seed: int, enough: int, usual: int = 10, small: int = 20
) -> list[Array]:
    """Disjoint sets of rows to hold out in turn: all the rows, or `enough` of them."""
    order, allowed = _shuffled(rows, groups, seed)
    # A fold's model has less data than the final one, which makes it timid. Small data needs more.
    count = min(small if rows <= 400 else usual, rows)
    pieces = [p for p in _cut(order, allowed, np.arange(1, count) * rows // count) if len(p)]
    return pieces[: 1 + int(np.searchsorted(np.cumsum([len(p) for p in pieces]), enough))]


def forward_blocks(past: Past, blocks: int, enough: int) -> list[tuple[Array, Array]]:
    """For each block of the later rows of every series: the rows to fit on, and those to score.

    A gap lies between them, because neighbours in time share their recent past.
    """
    before, lengths = past.progress()
    edges = np.linspace(_FIRST_BLOCK, 1, blocks + 1)
    found = []
    for start, stop in itertools.pairwise(edges):
        first = np.maximum(np.floor(start * lengths), 1)
        earlier = np.flatnonzero(before < first - np.minimum(first // 8, WARM_UP))
        block = np.flatnonzero((before >= first) & (before < np.floor(stop * lengths)))
        if len(block):
            block = block[np.argsort(before[block] / lengths[block], kind="stable")]
            found.append(
                (earlier, block[sample_of(np.arange(len(block)), -(-enough // blocks), 0)])
            )
    if not found:
        raise InputError("No series has two rows, so nothing can be learnt of time.")
    return found
