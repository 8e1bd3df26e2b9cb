"""Means over the rows before each row."""

import numpy as np

from oodit.core import Array, Past
from oodit.numerics.compiled import kernel


def trailing_mean(past: Past, values: Array, length: int, usual: Array, lag: int = 0) -> Array:
    """Of `values`, which has a row for each of the history's: over `length` rows that end
    `lag` before each of the past's rows. What is missing counts as `usual`."""
    means = np.zeros((len(past), values.shape[1]))
    values, usual = np.ascontiguousarray(values, float), np.ascontiguousarray(usual, float)
    _add_trailing(values, past.rows, past.history.depth, lag, lag + length, usual, means)
    return means / length


@kernel
def _add_trailing(
    values: Array, rows: Array, depth: Array, first: int, stop: int, usual: Array, sums: Array
) -> None:
    """Running sums would be faster, but their rounding would depend on where a chunk begins."""
    for place in range(len(rows)):
        row, total = rows[place], sums[place]
        for lag in range(first, stop):
            cells = values[row - lag] if lag <= depth[row] else usual
            for column in range(len(total)):
                total[column] += usual[column] if np.isnan(cells[column]) else cells[column]


def weighted_mean(past: Past, values: Array, weights: Array) -> Array:
    """With a weight for each lag from 0. The first row of a run stands for those before it."""
    means, values = np.zeros((len(past), values.shape[1])), np.ascontiguousarray(values, float)
    _add_weighted(values, past.rows, past.history.depth, weights / weights.sum(), means)
    return means


@kernel
def _add_weighted(values: Array, rows: Array, depth: Array, weights: Array, sums: Array) -> None:
    for place, row in enumerate(rows):
        for lag, weight in enumerate(weights):
            for column in range(values.shape[1]):
                sums[place, column] += weight * values[row - min(lag, depth[row]), column]


def longest_run(values: Array) -> float:
    """The most that are equal in a row."""
    changes = np.flatnonzero(np.diff(values)) + 1
    return float(np.diff(changes, prepend=0, append=len(values)).max())
