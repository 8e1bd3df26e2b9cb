"""Running rows through every tree, and summing what the leaves say."""

import numpy as np

from oodit.arrays import Array
from oodit.compiled import kernel

_u = np.uint64  # unsigned indices spare numba its check for negative ones
#: Levels walked before finished rows are dropped. Dropping costs more than a few idle steps.
_FIRST_STEPS, _LATER_STEPS = 12, 4

#: A node. The leaves come first, in their own order, and are their own children.
SPLIT = np.dtype([("offset", np.uint32), ("threshold", np.float32), ("children", np.uint32, 2)])


@kernel
def _step(splits: Array, columns: Array, node: int, row: int) -> int:
    split = splits[node]
    following: int = split.children[_u(columns[_u(split.offset) + _u(row)] > split.threshold)]
    return following


@kernel
def sum_leaves(
    columns: Array,
    roots: Array,
    splits: Array,
    leaves: tuple[Array, Array, Array, Array],
    shares: Array,
    moments: Array,
    walking: Array,
    reached: Array,
) -> None:
    """Add each row's leaves to its `shares` (by class) and `moments` (entropy, Gini impurity).

    All the rows go down a tree together, one level at a time and without a branch, so that the
    processor overlaps their loads. `walking` holds the node and the row of those still under way.
    `columns` is the block transposed and flat; a split's `offset` is where its feature starts.
    """
    leaf_start, leaf_class, leaf_share, leaf_moments = leaves
    rows, classes = shares.shape
    nodes, places, first_split = walking[0], walking[1], np.uint32(classes + len(leaf_moments))
    for root in roots:
        for row in range(rows):
            nodes[row], places[row] = root, row
        for _ in range(_FIRST_STEPS):
            for row in range(rows):
                nodes[row] = _step(splits, columns, nodes[row], row)
        count = _u(rows)
        while count:
            kept = _u(0)
            for i in range(count):
                node, place = nodes[i], places[i]
                reached[place], nodes[kept], places[kept] = node, node, place
                kept += _u(node >= first_split)
            count = kept
            for _ in range(_LATER_STEPS):
                for i in range(count):
                    nodes[i] = _step(splits, columns, nodes[i], places[i])
        for row in range(rows):
            leaf = _u(reached[row])
            if leaf < _u(classes):
                shares[row, leaf] += 1.0
                continue
            leaf -= _u(classes)
            moments[row, 0] += leaf_moments[leaf, 0]
            moments[row, 1] += leaf_moments[leaf, 1]
            for entry in range(leaf_start[leaf], leaf_start[leaf + _u(1)]):
                shares[row, _u(leaf_class[_u(entry)])] += leaf_share[_u(entry)]
