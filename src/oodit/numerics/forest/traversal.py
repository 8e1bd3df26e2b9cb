"""Running rows through every tree, and summing what the leaves say."""

import numpy as np

from oodit.core import Array
from oodit.numerics.compiled import kernel

_u = np.uint64  # unsigned indices spare numba its check for negative ones
#: Levels walked before finished rows are dropped. Dropping costs more than a few idle steps.
_FIRST_STEPS, _LATER_STEPS = 16, 5
#: Rows that go down a tree together.
LANES = 6
_NODES_IN_A_LINE = 16  # of the cache
#: Fewer rows visit too little of a tree for it to be worth fetching whole.
_ROWS_TO_FETCH = 200

#: For each node: its feature, its threshold's ordered key, its first child, and its leaf number.
#: A leaf is its own child, with a threshold that nothing exceeds.
Nodes = tuple[Array, Array, Array, Array]


def ordered_keys(values: Array) -> Array:
    """uint32 that compare as the float32 do. An integer comparison's carry picks the child."""
    bits = (values + np.float32(0)).view(np.int32)  # -0 becomes 0
    keys: Array = (bits ^ ((bits >> 31) | np.int32(-(2**31)))).view(np.uint32)
    return keys


@kernel
def _step(nodes: Nodes, keys: Array, node: np.uint64, row_start: np.uint64) -> np.uint64:
    feature, threshold, child, _ = nodes
    return _u(child[node]) + _u(keys[_u(feature[node]) + row_start] > threshold[node])


@kernel
def _descend(
    nodes: Nodes, keys: Array, width: np.uint64, at: Array, rows: Array, count: int, steps: int
) -> None:
    """Spelt out, so that the `LANES` walks stay in registers and their loads overlap."""
    for i in range(_u(0), _u(count), _u(LANES)):
        j, k, m, n, o = i + _u(1), i + _u(2), i + _u(3), i + _u(4), i + _u(5)
        a, b, c, d, e, f = _u(at[i]), _u(at[j]), _u(at[k]), _u(at[m]), _u(at[n]), _u(at[o])
        for _ in range(steps):
            a, b = _step(nodes, keys, a, rows[i] * width), _step(nodes, keys, b, rows[j] * width)
            c, d = _step(nodes, keys, c, rows[k] * width), _step(nodes, keys, d, rows[m] * width)
            e, f = _step(nodes, keys, e, rows[n] * width), _step(nodes, keys, f, rows[o] * width)
        at[i], at[j], at[k], at[m], at[n], at[o] = a, b, c, d, e, f


@kernel
def _fetch(nodes: Nodes, first: int, stop: int) -> np.uint32:
    """Read a tree in order, which memory serves far faster than the walks' random demands."""
    feature, threshold, child, leaf_of = nodes
    total = np.uint32(0)
    for node in range(_u(first), _u(stop), _u(_NODES_IN_A_LINE)):
        total ^= feature[node] ^ threshold[node] ^ child[node] ^ leaf_of[node]
    return total


@kernel
def _walk(keys: Array, rows: int, roots: Array, tree: int, nodes: Nodes, scratch: Array) -> None:
    """Leave in `scratch[2]` the node at which each row ends.

    `keys` are the rows, flat. `scratch` starts as zeros, (3, rows + LANES): spare lanes walk from
    whatever it holds, which is always some node and some row.
    """
    child, root, width = nodes[2], roots[tree], _u(len(keys) // rows)
    at, places, reached = scratch[0], scratch[1], scratch[2]
    if rows >= _ROWS_TO_FETCH:  # stored only so that the compiler keeps the reads
        reached[rows] = _fetch(nodes, root, roots[min(tree + 1, len(roots) - 1)])
    for row in range(rows):
        at[row], places[row] = root, row
    count, steps = rows, _FIRST_STEPS
    while count:
        _descend(nodes, keys, width, at, places, count, steps)
        kept = _u(0)
        for i in range(count):
            node, place = at[i], places[i]
            reached[place], at[kept], places[kept] = node, node, place
            kept += _u(child[node] != node)
        count, steps = int(np.int64(kept)), _LATER_STEPS


@kernel
def find_leaves(keys: Array, roots: Array, nodes: Nodes, leaves: Array, scratch: Array) -> None:
    """Fill `leaves`, (trees, rows), with the leaf that each row reaches."""
    leaf_of, reached, rows = nodes[3], scratch[2], leaves.shape[1]
    for tree in range(len(roots)):
        _walk(keys, rows, roots, tree, nodes, scratch)
        for row in range(rows):
            leaves[tree, row] = leaf_of[reached[row]]


@kernel
def sum_leaves(
    keys: Array,
    roots: Array,
    nodes: Nodes,
    leaves: tuple[Array, Array, Array, Array],
    shares: Array,
    moments: Array,
    scratch: Array,
) -> None:
    """Add each row's leaves to its `shares` (by class) and `moments` (entropy, Gini impurity)."""
    leaf_start, leaf_class, leaf_share, leaf_moments = leaves
    leaf_of, reached = nodes[3], scratch[2]
    rows, classes = shares.shape
    for tree in range(len(roots)):
        _walk(keys, rows, roots, tree, nodes, scratch)
        for row in range(rows):
            leaf = _u(leaf_of[reached[row]])
            if leaf < _u(classes):
                shares[row, leaf] += 1.0
                continue
            leaf -= _u(classes)
            moments[row, 0] += leaf_moments[leaf, 0]
            moments[row, 1] += leaf_moments[leaf, 1]
            for entry in range(leaf_start[leaf], leaf_start[leaf + _u(1)]):
                shares[row, _u(leaf_class[_u(entry)])] += leaf_share[_u(entry)]
