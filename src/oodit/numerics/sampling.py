"""Random samples and folds. The members of a group always stay together."""

import numpy as np

from oodit.core import Array
from oodit.errors import InputError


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


def split(rows: int, groups: Array | None, seed: int, *sizes: int) -> list[Array]:
    """Sets of about these sizes, and then the other rows, which are never none."""
    return _cut(*_shuffled(rows, groups, seed), np.cumsum(sizes))


def folds(rows: int, groups: Array | None, seed: int, count: int) -> list[Array]:
    """Up to that many disjoint sets, which hold every row."""
    count = min(count, rows)
    pieces = _cut(*_shuffled(rows, groups, seed), np.arange(1, count) * rows // count)
    return [piece for piece in pieces if len(piece)]
