"""Growing one regression tree, as an extremely randomised tree (Geurts et al. 2006).

Each feature that is tried at a node gets one random cut, and the cut that removes the most squared
error wins. A node is a slice of the array of rows.
"""

from typing import NamedTuple

import numpy as np

from oodit.core import Array
from oodit.numerics.compiled import kernel, summing_kernel
from oodit.numerics.forest.binning import Binned

#: Each leaf keeps this many of its rows' targets.
DRAWS = 4
#: One pass of the descent reaches every leaf.
_DEEPEST = 16
#: Smaller nodes split on noise, which says nothing of which features matter.
_TELLING_SIZE = 40
#: Not halfway: halfway between 9.3 and 9.5 is 9.4, which rounding would send either way.
_CUT_AT = 0.4871
#: Goals are rounded to this, so that their sums are exact in whatever order a compiler adds them.
#: Small nodes have many cuts of equal gain, among which rounding would otherwise choose.
_GOAL_STEP = 2.0**-20
_u = np.uint64


class GrownTree(NamedTuple):
    """As `Splits`, with indices that count from its own start."""

    feature: Array
    threshold: Array
    child: Array
    #: (leaves, DRAWS)
    draws: Array
    #: For each feature, the squared error that its splits removed.
    gains: Array


@kernel
def _below(state: Array, stop: int) -> int:
    """The next random whole number under `stop`."""
    state[0] = state[0] * _u(6364136223846793005) + _u(1442695040888963407)
    return int(np.int64(((state[0] >> _u(32)) * _u(stop)) >> _u(32)))


@summing_kernel
def _random_cut(
    node: Array, codes: Array, goals: Array, total: float, keys: Array, state: Array
) -> tuple[float, int]:
    """The gain, or -1 if the feature is constant here, and the last bin on the left."""
    size = len(node)
    low, high = np.uint8(255), np.uint8(0)
    for i in range(size):
        keys[i] = codes[_u(node[i])]
    for i in range(size):
        low, high = min(low, keys[i]), max(high, keys[i])
    if low == high:
        return -1.0, 0
    cut = int(low) + _below(state, int(high) - int(low))
    left_total, lefts = 0.0, np.float32(0)
    for i in range(size):
        goes_left = np.float32(keys[i] <= cut)
        left_total += np.float64(goes_left * goals[i])
        lefts += goes_left
    count = float(lefts)
    return (left_total - total * count / size) ** 2 * size / (count * (size - count)), cut


@kernel
def _partition(node: Array, codes: Array, cut: int, spare: Array) -> int:
    """Move rows with a bin up to `cut` to the front, keeping their order. Count them."""
    lefts, rights = 0, 0
    for i in range(len(node)):
        row = node[i]
        node[_u(lefts)], spare[_u(rights)] = row, row
        goes_left = int(codes[_u(row)] <= cut)
        lefts += goes_left
        rights += 1 - goes_left
    for i in range(rights):
        node[_u(lefts + i)] = spare[i]
    return lefts


@kernel
def _grow(
    rows: Array,
    binned: Binned,
    goal: Array,
    target: Array,
    order: Array,
    settings: tuple[int, int],
    tree: GrownTree,
    scratch: tuple[Array, ...],
) -> tuple[int, int]:
    """Fill `tree`, and count its nodes and leaves."""
    codes, lowest, highest = binned
    tries, largest_leaf = settings
    state, keys, goals, spare, pending = scratch
    nodes, leaves, waiting = 1, 0, 1
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, len(rows), 0
    while waiting:
        waiting -= 1
        index, start = pending[waiting, 0], pending[waiting, 1]
        stop, depth = pending[waiting, 2], pending[waiting, 3]
        node = rows[start:stop]
        total, varies = 0.0, False
        for i in range(len(node)):
            goals[i] = goal[_u(node[i])]
            total += goals[i]
            varies |= goals[i] != goals[0]
        best, chosen, best_cut, tried = -1.0, 0, 0, 0
        for drawn in range(len(order) * (varies and len(node) > largest_leaf and depth < _DEEPEST)):
            swap = drawn + _below(state, len(order) - drawn)
            order[drawn], order[swap] = order[swap], order[drawn]
            gain, cut = _random_cut(node, codes[order[drawn]], goals, total, keys, state)
            if gain > best:
                best, chosen, best_cut = gain, order[drawn], cut
            tried += gain >= 0
            if tried == tries:
                break
        if best < 0:
            for draw in range(DRAWS):  # the rows are in random order
                tree.draws[leaves, draw] = target[node[draw % len(node)]]
            tree.child[index] = ~leaves
            leaves += 1
            continue
        middle = start + _partition(node, codes[chosen], best_cut, spare)
        low, high = highest[chosen, best_cut], lowest[chosen, best_cut + 1]
        between = np.float32(low + _CUT_AT * (np.float64(high) - low))
        tree.feature[index], tree.child[index] = chosen, nodes
        tree.threshold[index] = between if between < high else low
        tree.gains[chosen] += best * (len(node) >= _TELLING_SIZE)
        for first, last in ((start, middle), (middle, stop)):
            pending[waiting, 0], pending[waiting, 1] = nodes, first
            pending[waiting, 2], pending[waiting, 3] = last, depth + 1
            waiting += 1
            nodes += 1
    return nodes, leaves


def grow_regression_tree(
    rows: Array,
    binned: Binned,
    goal: Array,
    target: Array,
    features: Array,
    settings: tuple[int, int],
    seed: int,
) -> GrownTree:
    """
    Args:
        rows: Those to grow on, in random order. There is at least one.
        binned: With its codes transposed, to (features, rows).
        goal: What the splits try to predict, for every row.
        target: What the leaves keep, for every row.
        features: Those that it may split on.
        settings: How many features to try at a node, and the most rows that a leaf may have.
        seed: For the cuts.
    """
    size = len(rows)
    nodes = (np.zeros(2 * size, dtype) for dtype in (np.int32, np.float32, np.int32))
    feature, threshold, child = nodes
    tree = GrownTree(
        feature, threshold, child, np.empty((size, DRAWS), np.float32), np.zeros(len(binned.codes))
    )
    scratch = (
        np.array([seed], np.uint64),
        np.empty(size, np.uint8),
        np.empty(size, np.float32),
        np.empty(size, np.int32),
        np.empty((_DEEPEST + 2, 4), np.int64),
    )
    order, goal = features.astype(np.int64), np.rint(goal / _GOAL_STEP) * _GOAL_STEP
    used, leaves = _grow(
        rows.astype(np.int32), binned, goal, target, order, settings, tree, scratch
    )
    return GrownTree(
        feature[:used], threshold[:used], child[:used], tree.draws[:leaves], tree.gains
    )
