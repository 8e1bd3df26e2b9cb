"""Running rows through every tree, and summing what the leaves say."""

import numpy as np

from oodit.arrays import Array
from oodit.compiled import kernel

_u = np.uint64  # unsigned indices spare numba its check for negative ones
_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)

#: An inner node. A child is another split's index, or `~leaf`.
SPLIT = np.dtype([("offset", np.uint32), ("threshold", np.float32), ("children", np.int32, 2)])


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
    processor overlaps their loads. `walking` lists those not yet at a leaf, as `node << 32 | row`.
    `columns` is the block transposed and flat; a split's `offset` is where its feature starts.
    """
    leaf_start, leaf_class, leaf_share, leaf_moments = leaves
    rows, classes = shares.shape
    for root in roots:
        for row in range(rows):
            walking[row] = _u(np.uint32(root)) << _HALF | _u(row)
            reached[row] = root
        count = _u(rows) if root >= 0 else _u(0)
        while count:
            kept = _u(0)
            for i in range(count):
                node, at = walking[i] >> _HALF, walking[i] & _LOW
                split = splits[node]
                right = _u(columns[_u(split.offset) + at] > split.threshold)
                following = split.children[right]
                reached[at] = following
                walking[kept] = _u(np.uint32(following)) << _HALF | at
                kept += _u(following >= 0)
            count = kept
        for row in range(rows):
            leaf = _u(np.uint32(~reached[row]))
            if leaf < _u(classes):
                shares[row, leaf] += 1.0
                continue
            leaf -= _u(classes)
            moments[row, 0] += leaf_moments[leaf, 0]
            moments[row, 1] += leaf_moments[leaf, 1]
            for entry in range(leaf_start[leaf], leaf_start[leaf + _u(1)]):
                shares[row, _u(leaf_class[_u(entry)])] += leaf_share[_u(entry)]
