"""Columns that another one fixes, as a brewery fixes its town.

Trees would need a leaf for each of hundreds of keys, most of which have only a few rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful
from oodit.numerics.formulas import as_latent, looked_up
from oodit.numerics.geometry.scaling import LARGEST

#: Stands for an empty cell, so that one equals another.
EMPTY = -LARGEST
#: A key has at least this many values that recur. The trees cope with fewer.
_FEWEST_KEYS = 20
#: Rows of one key may disagree at most this often, as a share of how often any two rows do.
_MOST_MISSES = 0.1
_ROWS = 20_000


@dataclass(eq=False)
class Lookup(Stateful):
    #: The column that fixes the target, and the target's place among those that are predicted.
    key: int
    place: int
    #: Rising, and the target's value for each.
    keys: Array
    values: Array
    #: Minus the log of the share of known rows that disagree with another of their key.
    evidence: float

    def read(self, cells: Array) -> tuple[Array, Array]:
        """Whether each row's key is known, and if so the value that goes with it."""
        given = _comparable(cells[:, self.key])
        at = np.searchsorted(self.keys[:-1], given)
        return looked_up(at, self.keys) == given, looked_up(at, self.values)


def _comparable(cells: Array) -> Array:
    """9.4 is one value, whether it was stored in 32 bits or in 64."""
    rounded: Array = as_latent(np.where(np.isnan(cells), EMPTY, cells)).astype(float)
    return rounded


def with_lookups(evidence: Array, cells: Array, lookups: Sequence[Lookup], columns: Array) -> Array:
    """A cell that its key calls for is no surprise, however rare. Any other is a great one."""
    if not lookups:
        return evidence
    each = [evidence[:, place] for place in range(len(columns))]
    for lookup in lookups:
        is_known, values = lookup.read(cells)
        agrees = _comparable(values) == _comparable(cells[:, int(columns[lookup.place])])
        judged = np.where(agrees, 0.0, each[lookup.place] + lookup.evidence)
        each[lookup.place] = np.where(is_known, judged, each[lookup.place])
    return np.column_stack(each)


def find_lookups(cells: Array, columns: Array) -> list[Lookup]:
    """For each of the columns that another fixes, the key that is right for the most rows."""
    given = cells[:: -(-len(cells) // _ROWS), columns]
    rounded = _comparable(given)
    recurs = np.diff(np.sort(rounded, axis=0), axis=0) == 0
    keys = np.flatnonzero(recurs.mean(axis=0) >= 0.5)
    if not len(keys):
        return []
    # Copies agree in everything, which shows nothing. This also shuffles the rows.
    mixed = np.ascontiguousarray(rounded).view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=len(columns), dtype=np.uint64) * 2 + 1
    rows = np.unique(((mixed ^ (mixed >> 29)) * factors).sum(axis=1), return_index=True)[1]
    given, rounded = given[rows], rounded[rows]
    best: dict[int, tuple[int, int, float]] = {}
    for key in keys.tolist():
        order = np.argsort(rounded[:, key], kind="stable")
        differs = np.diff(rounded[order], axis=0) != 0
        is_pair = ~differs[:, key]
        # One pair for each key too, so that a few common keys do not speak for all.
        is_first = is_pair & np.append(True, ~is_pair[:-1])
        if is_first.sum() < _FEWEST_KEYS or is_pair.mean() < 0.5:
            continue
        misses, pairs = differs[is_pair].sum(axis=0), int(is_pair.sum())
        by_chance = np.mean(rounded[1:] != rounded[:-1], axis=0)
        rate = np.maximum(misses / pairs, (differs[is_first].sum(axis=0) + 0.5) / is_first.sum())
        for place in np.flatnonzero(rate < _MOST_MISSES * by_chance).tolist():
            found = pairs - int(misses[place]), key, -np.log((misses[place] + 0.5) / pairs)
            if place != key:
                best[place] = max(best.get(place, found), found)
    return [
        Lookup(int(columns[key]), place, *_table(rounded[:, key], given[:, place]), float(evidence))
        for place, (_, key, evidence) in sorted(best.items())
    ]


def _table(keys: Array, values: Array) -> tuple[Array, Array]:
    """The keys that have one value in most of their rows, and those values."""
    pairs, firsts, counts = np.unique(
        keys + 1j * _comparable(values), return_index=True, return_counts=True
    )
    owners = np.unique(pairs.real, return_inverse=True)[1]
    rows = firsts[2 * counts > np.bincount(owners, counts)[owners]]
    return keys[rows], np.nan_to_num(values[rows].astype(float), nan=EMPTY, posinf=LARGEST)
