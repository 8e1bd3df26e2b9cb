"""Grown trees as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oodit.core import Array, Stateful, runtime
from oodit.numerics.forest.traversal import LANES, Nodes, ordered_keys, sum_leaves

#: A block of rows stays in the second-level cache while every tree passes over it.
_BLOCK_VALUES, _BLOCK_ROWS = 2**17, (256, 4096)


@dataclass(eq=False)
class Splits(Stateful):
    """A row goes from a node to `child` if `row[feature] <= threshold`, else to `child + 1`.

    A negative `child` is a leaf, numbered `~child`.
    """

    width: int
    roots: Array
    feature: Array
    threshold: Array
    child: Array

    def check(self, leaves: int, leaves_are_sound: bool) -> None:
        """The kernels trust every index, so a damaged file must stop here."""
        nodes = len(self.child)
        sound = (
            leaves_are_sound
            and all(_are_indices(array) for array in (self.roots, self.feature, self.child))
            and self.threshold.dtype == np.float32
            and self.feature.shape == self.threshold.shape == (nodes,)
            and len(self.roots) > 0
            and _within(self.roots, 0, nodes)
            and _within(self.feature, 0, self.width)
            and _within(self.child, -leaves, nodes - 1)
            # Children come after their parent, so every walk ends.
            and bool(np.all((self.child < 0) | (self.child > np.arange(nodes))))
        )
        if not sound:
            raise ValueError("a tree points outside its arrays")

    @cached_property
    def nodes(self) -> Nodes:
        inner = self.child >= 0
        return (
            self.feature.view(np.uint32),
            np.where(inner, ordered_keys(self.threshold), np.iinfo(np.uint32).max),
            np.where(inner, self.child, np.arange(len(inner))).astype(np.uint32),
            np.where(inner, 0, ~self.child).astype(np.uint32),
        )


@dataclass(eq=False)
class Trees(Splits):
    """Trees that classify.

    The first `classes` leaves are the pure ones, which all trees share. Each later one is mixed: it
    owns the next `leaf_size` entries of `leaf_class` and `leaf_weight`.
    """

    classes: int
    leaf_size: Array
    leaf_class: Array
    leaf_weight: Array

    @classmethod
    def join(cls, grown: Sequence[tuple[Array, ...]], width: int, classes: int) -> "Trees":
        roots, feature, threshold, child, *leaves = joined_trees(grown, shared_leaves=classes)
        return cls(width, roots, feature, threshold, child, classes, *leaves)

    def after_load(self) -> None:
        self.check(
            self.classes + len(self.leaf_size),
            _are_indices(self.leaf_size)
            and _are_indices(self.leaf_class)
            and self.leaf_class.shape == self.leaf_weight.shape == (self.leaf_size.sum(),)
            and _within(self.leaf_class, 0, self.classes)
            and _within(self.leaf_size, 1, self.classes + 1)
            and _within(self.leaf_weight, 1, 2**31),
        )

    @cached_property
    def mixed_leaves(self) -> tuple[Array, Array, Array]:
        """Where each starts, each entry's share of its leaf, and (entropy, Gini impurity)."""
        start = np.append(0, np.cumsum(self.leaf_size, dtype=np.int64))
        owner = np.repeat(np.arange(len(self.leaf_size)), self.leaf_size)
        share = self.leaf_weight / np.bincount(owner, self.leaf_weight)[owner]
        sums = [np.bincount(owner, term) for term in (-share * np.log(share), share * (1 - share))]
        return start, share, np.stack(sums, axis=1).astype(np.float64)

    def means(self, values: Array, threads: int | None) -> tuple[Array, Array, Array]:
        """Over the trees: the mean probabilities, mean entropy and mean sum of squares."""
        shares, moments = np.zeros((len(values), self.classes)), np.zeros((len(values), 2))
        start, share, leaf_moments = self.mixed_leaves
        leaves, trees = (start, self.leaf_class, share, leaf_moments), (self.roots, self.nodes)

        def walk(rows: slice) -> None:
            block = ordered_keys(values[rows])
            scratch = np.zeros((3, len(block) + LANES), np.uint32)
            sum_leaves(block.ravel(), *trees, leaves, shares[rows], moments[rows], scratch)

        most = int(np.clip(_BLOCK_VALUES // self.width, *_BLOCK_ROWS))
        runtime.in_threads(walk, runtime.even_slices(len(values), most, threads), threads)
        shares /= len(self.roots)
        moments /= len(self.roots)
        return shares, moments[:, 0], 1 - moments[:, 1]


def joined_trees(grown: Sequence[tuple[Array, ...]], shared_leaves: int = 0) -> list[Array]:
    """The roots, and then each of the trees' arrays end to end. A tree's third array is `child`,
    which is renumbered in place, and its fourth has an entry for each leaf of its own."""
    roots, nodes, leaves = [], 0, 0
    for _, _, child, own_leaves, *_ in grown:
        child[child >= 0] += nodes
        child[child < -shared_leaves] -= leaves
        roots.append(nodes)
        nodes, leaves = nodes + len(child), leaves + len(own_leaves)
    return [np.array(roots, np.int32), *map(np.concatenate, zip(*grown, strict=True))]


def _within(array: Array, low: int, stop: int) -> bool:
    return bool(np.all((array >= low) & (array < stop)))


def _are_indices(array: Array) -> bool:
    return array.dtype == np.int32 and array.ndim == 1
