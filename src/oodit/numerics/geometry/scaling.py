"""Putting columns and rows on a common scale."""

import math
from typing import NamedTuple

import numpy as np

from oodit.core import Array
from oodit.numerics.wild_values import is_tame, tame_limits

#: Values are clipped here so that their squares, summed, still fit in float32.
LARGEST = 1e15
_HUGE, _TINY = 1e12, 1e-9


def as_latent(values: Array) -> Array:
    return np.ascontiguousarray(values.clip(-LARGEST, LARGEST), dtype=np.float32)


def size_factors(values: Array) -> Array:
    """For each column, the power of ten that brings it well inside what `LARGEST` allows. Most get
    1. Tiny ones stay small, so that where columns share a scale they still count for nothing."""
    factors = np.ones(values.shape[1])
    sizes = np.abs(np.where(np.isfinite(values), values, 0), dtype=np.float64)
    largest = sizes.max(axis=0, initial=0)
    for column in np.flatnonzero((largest > _HUGE) | ((largest > 0) & (largest < _TINY))):
        usual = np.median(sizes[sizes[:, column] > 0, column])
        if usual > _HUGE or largest[column] < _TINY:
            wanted = 9 if usual > _HUGE else -6
            factors[column] = 10.0 ** min(wanted - math.floor(math.log10(usual)), 300)
    return factors


def times_factors(values: Array, factors: Array | float) -> Array:
    """A finite value stays finite, and within `LARGEST`."""
    with np.errstate(over="ignore"):
        return np.where(np.isfinite(values), (values * factors).clip(-LARGEST, LARGEST), values)


def column_scales(values: Array) -> Array:
    """Each column's standard deviation. A constant has none, so it is measured against its own
    size, or if it is 0 against the other columns."""
    spread = values.std(axis=0, dtype=np.float64)
    varies = (values.max(axis=0) > values.min(axis=0)) & (spread > 1 / LARGEST)
    size = np.abs(values[0], dtype=np.float64)
    usual = np.median(spread[varies]) if varies.any() else 1.0
    return np.where(varies, spread, np.where(size > 1 / LARGEST, size, usual))


def rounded_to_spread(value: float, spread: float) -> float:
    """Without the digits that a prediction cannot mean: those under 1% of the column's spread."""
    size = min(spread, abs(value)) if abs(value) > spread / 100 else spread
    if not size > 0:  # the column never varied
        return float(f"{value:.6g}")
    return round(float(value), 2 - math.floor(math.log10(size))) + 0.0


def unit_rows(values: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))
    unit: Array = values / np.maximum(lengths, 1e-30)[:, None]
    return unit


class Scaling(NamedTuple):
    """Each column's mean and standard deviation."""

    centre: Array
    scale: Array

    @classmethod
    def fit(cls, values: Array) -> "Scaling":
        """Wild values have no part in it. One would otherwise shrink all the others to nothing."""
        scaling = cls(values.mean(axis=0, dtype=np.float64), column_scales(values))
        limits = tame_limits(values)
        for column in np.flatnonzero(np.isfinite(limits).any(axis=0)):
            tame = values[is_tame(values[:, column], limits[:, column]), column]
            scaling.centre[column] = tame.mean(dtype=np.float64)
            scaling.scale[column] = column_scales(tame[:, None])[0]
        return scaling

    @classmethod
    def of_present(cls, values: Array, present: Array) -> "Scaling":
        """Of each column's cells that are `present`. Both are 0 if it has none."""
        centre, scale = np.zeros((2, values.shape[1]))
        # The scale of a constant would depend on the other columns.
        is_plain = present.all(axis=0) & (values != values[:1]).any(axis=0)
        if is_plain.any():
            centre[is_plain], scale[is_plain] = cls.fit(values[:, is_plain])
        for at in np.flatnonzero(~is_plain & present.any(axis=0)):
            (centre[at],), (scale[at],) = cls.fit(values[present[:, at], at, None])
        return cls(centre, scale)
