"""Telling the user of wild values in the training data."""

from collections.abc import Callable

import numpy as np

from oodit.arrays import Array
from oodit.errors import counted, warn
from oodit.numerics.wild_values import is_tame, tame_limits

_NAMED = 5


def warn_of_wild_values(values: Array, show: Callable[[int, float], str]) -> None:
    """`show` writes a value of the column at a place, with that column's name."""
    limits = tame_limits(values)
    places = np.flatnonzero(np.isfinite(limits).any(axis=0))
    found = []
    for place in places[:_NAMED].tolist():
        cells = values[np.isfinite(values[:, place]), place]
        wild = cells[~is_tame(cells, limits[:, place])]
        farthest = float(wild[np.abs(wild - np.median(cells)).argmax()])
        alike = "" if np.all(wild == farthest) else " or the like"
        found.append(f"{show(place, farthest)}{alike} in {counted(len(wild), 'row')}")
    if found:
        more = f", and {counted(len(places) - _NAMED, 'more column')}" * (len(places) > _NAMED)
        warn(
            f"Some training values lie far from all the others: {'; '.join(found)}{more}. They "
            "have no part in the scaling, but one that recurs counts as known. If they mark gaps "
            "or faults, remove them."
        )
