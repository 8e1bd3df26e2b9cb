"""Recognising an input that has been met before."""

from functools import lru_cache

import numpy as np

from oodit.core import Array, Batch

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


def batch_digests(batch: Batch) -> Array:
    """Of each input with its fields."""
    digests = row_digests(batch.values)
    if batch.past is not None:  # equal values at another time are no copy
        digests = digests * 31 + row_digests(np.column_stack([batch.past.times, batch.past.series]))
    for field in batch.fields.values():
        digests = digests * 31 + row_digests(field.values)
    return digests


def sample_of_unique(digests: Array) -> Array:
    """A few digests of rows that occur once: meeting most of them again means the same file."""
    distinct, counts = np.unique(digests, return_counts=True)
    unique = distinct[counts == 1]
    # Where most rows repeat, fresh data will bring the others too.
    sample: Array = unique[: _SAMPLE if 2 * len(unique) >= len(digests) else 0]
    return sample
