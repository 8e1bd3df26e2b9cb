"""Recognising an input that has been met before."""

from functools import lru_cache

import numpy as np

from oodit.arrays import Array

_SAMPLE = 256
_BLOCK_VALUES = 2_000_000


@lru_cache(maxsize=8)
def _multipliers(width: int) -> Array:
    """SplitMix64 of each position. Stored digests depend on these never changing."""
    mixed = np.arange(1, width + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((mixed ^ (mixed >> np.uint64(31))) | np.uint64(1))


def row_digests(values: Array) -> Array:
    """64 bits for each row, equal for equal rows."""
    flat = values.reshape(len(values), -1)
    step = max(1, _BLOCK_VALUES // flat.shape[1])
    digests = np.empty(len(flat), np.uint64)
    for start in range(0, len(flat), step):
        bits = np.add(flat[start : start + step], 0.0, dtype=np.float64).view(np.uint64)
        bits ^= bits >> np.uint64(32)
        digests[start : start + step] = bits @ _multipliers(flat.shape[1])
    return digests.view(np.int64)


def without_copies(values: Array, digests: Array) -> Array:
    """The rows to keep.

    Where almost no row is unique, the data has been copied, and a copy on each side of the
    calibration split would make held-out inputs look more familiar than new ones. Rows that repeat
    by nature leave many unique ones, or fill a small grid; they are ordinary draws and all stay.
    """
    _, first, inverse, counts = np.unique(
        digests, return_index=True, return_inverse=True, return_counts=True
    )
    if np.sum(counts == 1) >= 0.05 * len(digests) or _fills_a_grid(values[first]):
        return np.arange(len(digests))
    # The whole set may have been copied, natural repeats and all.
    natural = counts // np.gcd.reduce(counts)
    wanted = natural if np.sum(natural == 1) >= 0.05 * natural.sum() else np.ones_like(counts)
    order = np.argsort(inverse, kind="stable")
    occurrence = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(order[occurrence < np.repeat(wanted, counts)])


def _fills_a_grid(distinct: Array) -> bool:
    columns = distinct.reshape(len(distinct), -1).T
    levels = np.array([len(np.unique(column)) for column in columns])
    if len(distinct) == 1:
        return True
    return bool(levels.max() <= 20 and np.log(levels).sum() <= np.log(20 * len(distinct)))


def sample_of_unique(digests: Array) -> Array:
    """A few digests of rows that occur once: meeting most of them again means the same file."""
    distinct, counts = np.unique(digests, return_counts=True)
    unique = distinct[counts == 1]
    # Where most rows repeat, fresh data will bring the others too.
    sample: Array = unique[: _SAMPLE if 2 * len(unique) >= len(digests) else 0]
    return sample
