"""Growing one tree.

A sample is one 64-bit word, `row << 32 | class << 8 | weight`, where the weight is how often the
bootstrap drew the row. A node is a slice of the array of samples.

The Gini split maximises `sum(left^2) / left_weight + sum(right^2) / right_weight` over class
weights. These kernels share a file because numba's cache does not see edits across files.
"""

import math

import numpy as np

from oodit.core import Array
from oodit.numerics.compiled import kernel
from oodit.numerics.forest.binning import BINS, Binned

_FEW = 20  # up to this many samples, an insertion sort beats counting over 256 bins
_u = np.uint64  # unsigned indices spare numba its check for negative ones


@kernel
def _class_of(sample: int) -> np.uint64:
    return _u((sample >> 8) & 0xFFFFFF)


@kernel
def _split_by_histogram(
    node: Array,
    keys: Array,
    totals: Array,
    weight: int,
    min_leaf: int,
    histogram: Array,
    left: Array,
) -> tuple[float, int, int]:
    """(gain, last bin on the left, first bin on the right). For many samples of few classes."""
    classes = len(totals)
    histogram[: BINS * classes] = 0
    for i in range(len(node)):
        histogram[_u(keys[i]) * _u(classes) + _class_of(node[i])] += node[i] & 255
    left[:] = 0
    best, below, above = -1.0, 0, 0
    left_weight, previous, gain = 0, 0, -1.0
    for key in range(BINS):
        added, left_squares, right_squares = 0, 0, 0
        for c in range(classes):
            count = histogram[_u(key * classes + c)]
            added += count
            left[c] += count
            left_squares += left[c] * left[c]
            right_squares += (totals[c] - left[c]) * (totals[c] - left[c])
        if added == 0:
            continue
        if gain > best:
            best, below, above = gain, previous, key
        left_weight += added
        previous, gain = key, -1.0
        if min_leaf <= left_weight <= weight - min_leaf:
            gain = left_squares / left_weight + right_squares / (weight - left_weight)
    return best, below, above


@kernel
def _sort_by_key(node: Array, keys: Array, ordered: Array, starts: Array) -> None:
    """Fill `ordered` with the samples, their rows replaced by their keys, in order of key."""
    size = len(node)
    if size <= _FEW:
        for i in range(size):
            word = (np.int64(keys[i]) << 32) | (node[i] & 0xFFFFFFFF)
            place = i
            while place > 0 and ordered[_u(place - 1)] > word:
                ordered[_u(place)] = ordered[_u(place - 1)]
                place -= 1
            ordered[_u(place)] = word
        return
    starts[:] = 0
    for i in range(size):
        starts[keys[i]] += 1
    before = 0
    for key in range(BINS):
        count = starts[key]
        starts[key] = before
        before += count
    for i in range(size):
        ordered[starts[keys[i]]] = (np.int64(keys[i]) << 32) | (node[i] & 0xFFFFFFFF)
        starts[keys[i]] += 1


@kernel
def _split_by_sweep(
    ordered: Array, totals: Array, weight: int, squares: int, min_leaf: int, left: Array
) -> tuple[float, int, int]:
    """As `_split_by_histogram`, at a cost that does not depend on the number of classes."""
    for i in range(len(ordered)):
        left[_class_of(ordered[i])] = 0
    best, below, above = -1.0, 0, 0
    left_weight, left_squares, right_squares = 0, 0, squares
    for i in range(len(ordered) - 1):
        c, w = _class_of(ordered[i]), ordered[i] & 255
        left_squares += w * (2 * left[c] + w)
        right_squares -= w * (2 * (totals[c] - left[c]) - w)
        left[c] += w
        left_weight += w
        right_weight = weight - left_weight
        # Compared without dividing: a division a sample would take most of the time.
        numerator = float(left_squares) * right_weight + float(right_squares) * left_weight
        denominator = float(left_weight * right_weight)
        key, following = ordered[i] >> 32, ordered[_u(i + 1)] >> 32
        allowed = (key != following) & (min(left_weight, right_weight) >= min_leaf)
        if allowed & (numerator > best * denominator):
            best, below, above = numerator / denominator, key, following
    return best, below, above


@kernel
def _binned_keys(node: Array, codes: Array, feature: int, keys: Array) -> bool:
    """Fill `keys` with each sample's bin. False if they are all the same."""
    first, differences = codes[_u(node[0] >> 32), feature], 0
    for i in range(len(node)):
        keys[i] = codes[_u(node[i] >> 32), _u(feature)]
        differences |= keys[i] ^ first
    return differences != 0


@kernel
def _local_keys(node: Array, values: Array, feature: int, keys: Array) -> bool:
    """As `_binned_keys`, with bins laid over this node's own range."""
    low, high = np.inf, -np.inf
    for sample in node:
        value = np.float64(values[sample >> 32, feature])
        low, high = min(low, value), max(high, value)
    if low == high:
        return False
    for i in range(len(node)):
        keys[i] = int((values[node[i] >> 32, feature] - low) / (high - low) * (BINS - 1))
    return True


@kernel
def _partition(node: Array, keys: Array, below: int, spare: Array) -> int:
    """Move samples with a key up to `below` to the front, keeping their order. Count them."""
    lefts, rights = 0, 0
    for i in range(len(node)):
        sample = node[i]
        node[_u(lefts)] = sample
        spare[_u(rights)] = sample
        goes_left = int(keys[i] <= below)
        lefts += goes_left
        rights += 1 - goes_left
    for i in range(rights):
        node[_u(lefts + i)] = spare[i]
    return lefts


@kernel
def _grow(
    samples: Array,
    values: Array,
    binned: Binned,
    features_per_split: int,
    min_leaf: int,
    seed: int,
    tree: tuple[Array, ...],
    scratch: tuple[Array, ...],
) -> tuple[int, int, int]:
    """Fill `tree`, and count its nodes, mixed leaves and their entries."""
    codes, lowest, highest = binned
    feature, threshold, child, leaf_size, leaf_class, leaf_weight = tree
    keys, best_keys, ordered, starts, totals, left, present, order, histogram, pending = scratch
    width, classes = len(order), len(totals)
    nodes, leaves, entries, random = 1, 0, 0, _u(seed)
    pending[0, 0], pending[0, 1], pending[0, 2], depth = 0, 0, len(samples), 1
    while depth:
        depth -= 1
        index, start, stop = pending[depth, 0], pending[depth, 1], pending[depth, 2]
        node = samples[start:stop]
        weight, kinds, squares = 0, 0, 0
        for i in range(len(node)):
            c, w = _class_of(node[i]), node[i] & 255
            present[_u(kinds)] = c
            kinds += int(totals[c] == 0)
            totals[c] += w
            weight += w
        for i in range(kinds):
            squares += totals[present[i]] ** 2

        best, chosen, below, above, local = -1.0, 0, 0, 0, False
        # Distinct rows can share every bin. A second round with local bins then parts them,
        # so that a fully grown tree has pure leaves.
        rounds = 0 if kinds == 1 or weight < 2 * min_leaf else 2 if min_leaf == 1 else 1
        for attempt in range(rounds):
            local, tried = attempt == 1, 0
            for drawn in range(width):
                random = random * _u(6364136223846793005) + _u(1442695040888963407)
                swap = drawn + np.int64(((random >> _u(32)) * _u(width - drawn)) >> _u(32))
                order[drawn], order[swap] = order[swap], order[drawn]
                candidate = order[drawn]
                if local:
                    varies = _local_keys(node, values, candidate, keys)
                else:
                    varies = _binned_keys(node, codes, candidate, keys)
                if not varies:
                    continue
                if len(node) > 100 * classes:
                    split = _split_by_histogram(
                        node, keys, totals, weight, min_leaf, histogram, left
                    )
                else:
                    _sort_by_key(node, keys, ordered, starts)
                    in_order = ordered[: len(node)]
                    split = _split_by_sweep(in_order, totals, weight, squares, min_leaf, left)
                if split[0] > best:
                    best, below, above = split
                    chosen, keys, best_keys = candidate, best_keys, keys
                tried += 1
                if tried == features_per_split:
                    break
            if best >= 0:
                break

        if best >= 0:
            middle = start + _partition(node, best_keys, below, ordered)
            low, high = highest[chosen, below], lowest[chosen, above]
            if local:
                low, high = np.float32(-np.inf), np.float32(np.inf)
                for i in range(start, middle):
                    low = max(low, values[samples[i] >> 32, chosen])
                for i in range(middle, stop):
                    high = min(high, values[samples[i] >> 32, chosen])
            between = np.float32((np.float64(low) + np.float64(high)) / 2)
            feature[index], child[index] = chosen, nodes
            threshold[index] = between if between < high else low
            pending[depth, 0], pending[depth, 1], pending[depth, 2] = nodes + 1, middle, stop
            depth += 1
            pending[depth, 0], pending[depth, 1], pending[depth, 2] = nodes, start, middle
            depth += 1
            nodes += 2
        elif kinds == 1:
            child[index] = ~present[0]
        else:
            child[index], leaf_size[leaves] = ~(classes + leaves), kinds
            leaves += 1
            for i in range(kinds):
                leaf_class[entries], leaf_weight[entries] = present[i], totals[present[i]]
                entries += 1
        for i in range(kinds):
            totals[present[i]] = 0
    return nodes, leaves, entries


def grow_tree(
    samples: Array, values: Array, binned: Binned, classes: int, min_leaf: int, seed: int
) -> tuple[Array, ...]:
    """The arrays of `Trees` for one tree, with indices that count from its own start."""
    size, width = len(samples), values.shape[1]
    nodes = [np.zeros(2 * size, dtype) for dtype in (np.int32, np.float32, np.int32)]
    tree = (*nodes, *np.empty((3, size), np.int32))
    scratch = (
        *np.empty((2, size), np.uint8),
        np.empty(size, np.int64),
        np.empty(BINS, np.uint32),
        *np.zeros((2, classes), np.int64),
        np.empty(classes + 1, np.int64),
        np.arange(width),
        np.empty(BINS * classes, np.int32),
        np.empty((size + 1, 3), np.int64),
    )
    used = _grow(samples, values, binned, math.isqrt(width), min_leaf, seed, tree, scratch)
    lengths = [used[0]] * 3 + [used[1]] + [used[2]] * 2
    return tuple(array[:length].copy() for array, length in zip(tree, lengths, strict=True))
