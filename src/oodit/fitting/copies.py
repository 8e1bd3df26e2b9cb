"""Telling copied rows from rows that repeat by nature.

A copy on each side of a split makes held-out inputs look more familiar than new ones will, so
false alarms rise. A natural repeat is an ordinary draw: new data brings it too, and it must keep
its weight. A repeat is taken for a copy where the frequencies of its own values make it improbable.
"""

from typing import NamedTuple

import numpy as np

from oodit.core import Array, Batch
from oodit.errors import warn
from oodit.model.digests import row_digests

#: Columns that depend on each other make a row this many times likelier than if they did not.
_DEPENDENCE = 10
_IMPROBABLE = 0.2
#: A row that makes up this share of the data is a default or a resting state.
_HEAVY_SHARE = 0.05
_MOST_COLUMNS = 64
#: A tree searches more columns than this no faster than a comparison of every pair.
_TREE_COLUMNS = 16
#: Counts of this many distinct rows do not share a factor by chance.
_ENOUGH_COUNTS = 16
_WORTH_A_WARNING = 0.05


class Copies(NamedTuple):
    #: The rows to fit on: all of them, unless the whole set consists of copies.
    kept: Array
    #: For each of those, the place among them of the row that it copies, or else its own.
    originals: Array

    def warn(self, rows: int) -> None:
        if len(self.kept) < rows:
            warn(
                f"The training data consists of copies. Keeping {len(self.kept):,} of its "
                f"{rows:,} rows."
            )
        elif (is_copy := are_copies(self.originals)).mean() >= _WORTH_A_WARNING:
            warn(
                f"{is_copy.sum():,} of the {rows:,} training inputs look like copies of "
                "others. They are held out together, so that they do not flatter the calibration."
            )


def are_copies(originals: Array) -> Array:
    return np.asarray(originals != np.arange(len(originals)))


def held_together(originals: Array, groups: Array | None) -> Array | None:
    """Groups, joined where one holds a copy of a row in another."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not are_copies(originals).any():
        return groups
    if groups is None:
        return originals
    links = coo_array((np.ones(len(groups)), (groups, groups[originals])))
    links.resize(groups.max() + 1, groups.max() + 1)
    joined: Array = connected_components(links, directed=False)[1][groups]
    # Rows that tie most groups together recur in new groups too.
    return groups if 2 * len(np.unique(joined)) <= len(np.unique(groups)) else joined


def find_copies(batch: Batch, digests: Array, keep_all: bool = False, blocks: int = 1) -> Copies:
    _, first, inverse, counts = np.unique(
        digests, return_index=True, return_inverse=True, return_counts=True
    )
    everything = np.arange(len(digests))
    if len(first) in (1, len(digests)) or batch.past is not None:
        return Copies(everything, everything)
    columns = _telling_columns(batch, first)
    wanted = np.maximum(counts // _times_copied(columns, counts), 1)
    copied = _are_improbable(columns, wanted, blocks)
    if _is_short_list(wanted):
        copied[:] = False
    elif wanted[copied].sum() >= 0.9 * wanted.sum():
        wanted[copied] = 1
    order = np.argsort(inverse, kind="stable")
    occurrence = everything - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.sort(order[occurrence < np.repeat(wanted, counts)])
    if keep_all:
        is_copy = copied[inverse] | ~np.isin(everything, kept)
        return Copies(everything, np.where(is_copy, first[inverse], everything))
    kind = inverse[kept]
    return Copies(
        kept, np.where(copied[kind], np.searchsorted(kept, first[kind]), np.arange(len(kept)))
    )


def _is_short_list(counts: Array) -> bool:
    """A few things, such as products, that are each drawn often and as unevenly as by chance."""
    return bool(len(counts) <= 100 and np.median(counts) >= 8 and counts.var() >= counts.mean() / 2)


def _telling_columns(batch: Batch, rows: Array) -> list[Array]:
    """Of these rows: the columns that vary most, and for each field one that stands for it."""
    flat = batch.flat
    places = np.arange(flat.shape[1])
    if len(places) > _MOST_COLUMNS:
        sample = np.sort(flat[rows[:: 1 + len(rows) // 200]], axis=0)
        levels = np.sum(sample[1:] != sample[:-1], axis=0)
        places = np.argsort(-levels, kind="stable")[:_MOST_COLUMNS]
    columns = [
        np.nan_to_num(flat[rows, place].astype(np.float64), nan=-1e300, posinf=1e300)
        for place in places
    ]
    return columns + [row_digests(field.values[rows]) / 7.0 for field in batch.fields.values()]


def _times_copied(columns: list[Array], counts: Array) -> int:
    """How often the whole set was repeated, natural repeats and all."""
    if len(counts) < _ENOUGH_COUNTS:
        return 1
    # Most, not all: a few rows may have been added or lost since.
    common = np.argsort(-np.bincount(counts), kind="stable")[:_ENOUGH_COUNTS]
    candidates = {int(np.gcd.reduce(counts)), *common[common > 0].tolist()}
    factor = max((m for m in candidates if np.mean(counts % m == 0) >= 0.9), default=1)
    if factor == 1:
        return 1
    cells = sum(np.log(len(np.unique(column))) for column in columns if not _is_fine(column))
    is_full_design = np.ptp(counts) == 0 and np.isclose(cells, np.log(len(counts)))
    return 1 if is_full_design and len(columns) > 1 else factor


def _are_improbable(columns: list[Array], counts: Array, blocks: int) -> Array:
    """For each distinct row, whether it repeats more often than chance would in all the blocks."""
    from scipy.special import gammainc

    total = counts.sum()
    expected = np.full(len(counts), float(total * blocks))
    for column in _free_columns(columns):
        places = np.unique(column, return_inverse=True)[1]
        expected *= np.bincount(places, counts)[places] / total
        if _is_fine(column):  # its own copies make such a value seem far likelier than it is
            expected /= 1000
    # The tail of a Poisson distribution: at least that many more of a row that has been drawn.
    chance = gammainc(np.maximum(counts - 1, 1), _DEPENDENCE * expected)
    is_heavy = counts >= max(_HEAVY_SHARE * total, 5 * np.median(counts))
    improbable: Array = (counts > 1) & (chance < _IMPROBABLE) & ~is_heavy
    if improbable.any() and not any(map(_is_fine, columns)):
        crowded = _have_near_twins(columns, improbable)
        # Columns that go closely together crowd their rows into a few cells, as colours do.
        if crowded.mean() > 0.5:
            improbable[improbable] = ~crowded
    return improbable


def _have_near_twins(columns: list[Array], chosen: Array) -> Array:
    """Whether another row differs by no more than one level in each of three columns."""
    from scipy.spatial import KDTree

    levels = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns])
    if len(columns) > _TREE_COLUMNS:
        return np.zeros(chosen.sum(), bool)
    distances = KDTree(levels).query(levels[chosen], k=[2], distance_upper_bound=1.8)[0]
    return np.asarray(np.isfinite(distances[:, 0]))


def _is_fine(column: Array) -> bool:
    """Whether its values are measured so finely that two would not be equal by chance."""
    gaps = np.diff(np.unique(column))
    return bool(len(gaps) >= 100 and np.quantile(gaps, 0.25) > 20 * gaps.min())


def _free_columns(columns: list[Array]) -> list[Array]:
    """Without those that a column of codes decides, as a product's name decides its price."""
    coded = [np.unique(column, return_inverse=True) for column in columns]
    free = dict(enumerate(columns))
    for place, (levels, codes) in enumerate(coded):
        if place not in free or not np.array_equal(levels, np.arange(len(levels))):
            continue
        for other in [other for other in free if other != place]:
            decided = np.empty(len(levels), np.int64)
            decided[codes] = coded[other][1]
            if np.array_equal(decided[codes], coded[other][1]):
                del free[other]
    return list(free.values())
