"""Several forests over one set of features, each of which predicts its own target.

A leaf keeps a few of its rows' targets instead of their mean. The leaves that a row reaches are
then a sample of what its target could be (Meinshausen 2006), for a number and a category alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from oodit.core import Array, runtime
from oodit.numerics.compiled import kernel
from oodit.numerics.forest.binning import Binned, bin_features
from oodit.numerics.forest.regression_growing import DRAWS, GrownTree, grow_regression_tree
from oodit.numerics.forest.traversal import LANES, find_leaves, ordered_keys
from oodit.numerics.forest.trees import Splits, joined_trees

#: Leaves grow from the first size to the second as the trees see more rows between them, which
#: bounds the model.
_LEAF_SIZES, _ROWS_FOR_EACH = (4, 12), 30_000
_TRIED_SHARE, _MOST_TRIED = 0.7, 16
_BLOCK_ROWS = 512
#: To the splits, a gap is a value this far to one side of the others.
_GAP_GOAL = 2
_NONE, _ZERO = np.float32(np.nan), np.float32(0)
_u = np.uint64  # unsigned indices spare numba its check for negative ones


class Target(NamedTuple):
    #: One for each row, float32. NaN for a gap, which is predicted like any other value.
    values: Array
    #: Whether the values are codes from 0.
    is_category: bool
    #: The features that it may be predicted from.
    features: Array


class DrawSummary(NamedTuple):
    """Of the draws that each row reaches. Each is (rows, targets)."""

    draws: Array
    #: How many are no gap. The next two are of those.
    filled: Array
    mean: Array
    #: The mean distance from the mean.
    spread: Array
    #: How many equal the row's own value.
    matches: Array


@dataclass(eq=False)
class RegressionForests(Splits):
    """Each target has as many trees as the others, and they come together."""

    #: (leaves, DRAWS)
    draws: Array
    targets: int

    @classmethod
    def fit(
        cls, features: Array, targets: Sequence[Target], bags: Sequence[Array], seed: int
    ) -> tuple["RegressionForests", Array]:
        """Each target gets a tree for each of `bags`, which are rows in random order.

        Also returns each feature's share of the error removed, as (targets, features).
        """
        binned = bin_features(features, threads=1)
        binned = binned._replace(codes=np.ascontiguousarray(binned.codes.T))
        leaf = int(np.clip(sum(map(len, bags)) * len(targets) // _ROWS_FOR_EACH, *_LEAF_SIZES))
        forests = runtime.in_threads(
            lambda place: _grow_forest(binned, targets[place], bags, leaf, [seed, place]),
            range(len(targets)),
        )
        roots, feature, threshold, child, draws, _ = joined_trees(list(chain(*forests)))
        fitted = cls(features.shape[1], roots, feature, threshold, child, draws, len(targets))
        gains = np.array([sum(tree.gains for tree in forest) for forest in forests])
        return fitted, gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-30)

    def after_load(self) -> None:
        self.check(
            len(self.draws),
            self.draws.dtype == np.float32
            and self.draws.shape[1:] == (DRAWS,)
            and self.targets > 0
            and len(self.roots) % self.targets == 0,
        )

    def _leaves(self, features: Array) -> Array:
        """(targets, trees, rows)"""
        if features.shape[1] != self.width:
            raise ValueError(f"the trees take {self.width} features, not {features.shape[1]}")
        leaves = np.empty((len(self.roots), len(features)), np.uint32)
        scratch = np.zeros((3, len(features) + LANES), np.uint32)
        find_leaves(ordered_keys(features).ravel(), self.roots, self.nodes, leaves, scratch)
        return leaves.reshape(self.targets, -1, len(features))

    def sample(self, features: Array, targets: Array) -> Array:
        """(rows, draws): for each row, the draws of the target that is named beside it."""
        leaves = self._leaves(features)[targets, :, np.arange(len(features))]
        return np.asarray(self.draws[leaves].reshape(len(features), -1))

    def summarise(self, features: Array, own: Array, used: Array | None = None) -> DrawSummary:
        """`own` is (rows, targets). `used` is (rows, trees), and says which trees count."""
        trees = len(self.roots) // self.targets
        counted = np.ones((len(own), trees), bool) if used is None else used
        if own.shape != (len(features), self.targets) or counted.shape != (len(own), trees):
            raise ValueError("the rows do not match the forests")
        found = np.empty((len(DrawSummary._fields), self.targets, len(own)))

        def walk(rows: slice) -> None:
            leaves, values = self._leaves(features[rows]), own[rows].T.astype(np.float32, "C")
            sums = np.zeros((self.targets, len(found), values.shape[1]))
            kept = np.empty((trees, DRAWS, values.shape[1]), np.float32)
            _summarise(leaves, self.draws.ravel(), values, counted[rows], sums, kept)
            found[:, :, rows] = sums.transpose(1, 0, 2)

        runtime.in_threads(walk, runtime.even_slices(len(own), _BLOCK_ROWS))
        found[0] = DRAWS * (trees if used is None else used.sum(axis=1))
        return DrawSummary(*found.transpose(0, 2, 1))


def _grow_forest(
    binned: Binned, target: Target, bags: Sequence[Array], leaf: int, seed: list[int]
) -> list[GrownTree]:
    random, values = np.random.default_rng(seed), target.values
    is_gap = np.isnan(values)
    settings = min(math.ceil(_TRIED_SHARE * len(target.features)), _MOST_TRIED), leaf
    if target.is_category:
        codes = values.astype(np.int64)
    else:
        softened = _softened(values, ~is_gap)
    trees = []
    for bag in bags:
        if target.is_category:
            # Random numbers for the classes, so that squared error stands for Gini impurity
            # (Joly et al. 2014), however many there are.
            goal = random.standard_normal(codes.max() + 1, np.float32)[codes]
        else:
            goal = np.where(is_gap, np.float32(random.choice([-_GAP_GOAL, _GAP_GOAL])), softened)
        cuts = int(random.integers(2**63))
        trees.append(
            grow_regression_tree(bag, binned, goal, values, target.features, settings, cuts)
        )
    return trees


def _softened(values: Array, is_known: Array) -> Array:
    """So that a few large values do not take all the splits."""
    if not is_known.any():
        return values
    offsets = values - np.median(values[is_known])
    size = np.abs(offsets[is_known]).mean() + 1e-12
    return np.asarray(np.arcsinh(offsets / size), np.float32)


@kernel
def _summarise(
    leaves: Array, draws: Array, own: Array, used: Array, found: Array, kept: Array
) -> None:
    """Rows lie along the last axis, so that the sums of many are taken at once.

    `draws` is flat, and `found` starts as zeros. `kept` has room for the draws of one target.
    The sums have 64 bits, so that the mean of equal draws is exact. A column that others fix has
    errors of nothing else but rounding, and its evidence would rank them.
    """
    targets, trees, rows = leaves.shape
    for target in range(targets):
        filled, mean, spread = found[target, 1], found[target, 2], found[target, 3]
        matches, values = found[target, 4], own[target]
        for tree in range(trees):
            drawn, reached = kept[tree], leaves[target, tree]
            for row in range(rows):
                first, is_used = _u(reached[row]) * _u(DRAWS), used[row, tree]
                for draw in range(DRAWS):
                    drawn[draw, row] = draws[first + _u(draw)] if is_used else _NONE
            for row in range(rows):
                total, count, equal = 0.0, _ZERO, _ZERO
                for draw in range(DRAWS):
                    value = drawn[draw, row]
                    total += float(value) if value == value else 0.0
                    count += np.float32(value == value)
                    equal += np.float32(value == values[row])
                mean[row] += total
                filled[row] += count
                matches[row] += equal
        for row in range(rows):
            mean[row] /= max(filled[row], 1.0)
        for tree in range(trees):
            for row in range(rows):
                total = 0.0
                for draw in range(DRAWS):
                    distance = abs(kept[tree, draw, row] - mean[row])
                    total += distance if distance == distance else 0.0
                spread[row] += total
        for row in range(rows):
            spread[row] /= max(filled[row], 1.0)
