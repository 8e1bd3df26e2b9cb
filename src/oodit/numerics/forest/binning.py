"""Each feature as one byte: its quantile bin."""

from typing import NamedTuple

import numpy as np

from oodit.core import Array, runtime

BINS = 256


class Binned(NamedTuple):
    #: (rows, features). By row, so that the features tried at a node share a cache line.
    codes: Array
    #: (features, BINS): the smallest and the largest value in each bin.
    lowest: Array
    highest: Array


def bin_features(values: Array, threads: int | None) -> Binned:
    rows, features = values.shape
    binned = Binned(
        np.empty((rows, features), np.uint8),
        np.zeros((features, BINS), np.float32),
        np.zeros((features, BINS), np.float32),
    )

    def bin_one(feature: int) -> None:
        column = np.ascontiguousarray(values[:, feature])
        ordered = np.sort(column)
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        few = len(distinct) <= BINS
        starts = distinct if few else np.unique(ordered[np.arange(BINS) * rows // BINS])
        binned.codes[:, feature] = np.searchsorted(starts, column, side="right") - 1
        binned.lowest[feature, : len(starts)] = starts
        ends = np.append(np.searchsorted(ordered, starts[1:]), rows) - 1
        binned.highest[feature, : len(starts)] = ordered[ends]

    runtime.in_threads(bin_one, range(features), threads)
    return binned
