"""Putting columns and rows on a common scale."""

from typing import NamedTuple

import numpy as np

from oodit.arrays import Array

#: Values are clipped here so that their squares, summed, still fit in float32.
LARGEST = 1e15


def as_latent(values: Array) -> Array:
    return np.ascontiguousarray(np.clip(values, -LARGEST, LARGEST), dtype=np.float32)


def column_scales(values: Array) -> Array:
    """Each column's standard deviation. A constant has none, so it is measured against its own
    size, or if it is 0 against the other columns."""
    spread = values.std(axis=0, dtype=np.float64)
    varies = (values.max(axis=0) > values.min(axis=0)) & (spread > 1 / LARGEST)
    size, usual = (
        np.abs(values[0], dtype=np.float64),
        np.median(spread[varies]) if varies.any() else 1.0,
    )
    return np.where(varies, spread, np.where(size > 1 / LARGEST, size, usual))


def unit_rows(values: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))
    unit: Array = values / np.maximum(lengths, 1e-30)[:, None]
    return unit


class Scaling(NamedTuple):
    """Each column's mean and standard deviation."""

    centre: Array
    scale: Array
