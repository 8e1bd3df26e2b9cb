"""Which flags belong together, by more than false alarms would."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from oodit.core import Array
from oodit.jobs.check.comparisons import compare_flags
from oodit.jobs.groups.flags import Flag
from oodit.model.model import Model
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.sampling import sample_of

_SMALLEST, _KNOWN, _NEIGHBOURS = 6, 500, 2
_SIGNIFICANCE = 1e-3
#: A cluster is of one column if this share of it is blamed on that.
_MOSTLY = 0.8


class Fault(NamedTuple):
    #: The place of a variable, if one cell is to blame.
    column: int | None
    is_high: bool


class Group(NamedTuple):
    #: The most typical first.
    flags: list[Flag]
    #: The place of the variable that is at fault, if that is what they share.
    column: int | None = None


def find_groups(model: Model, flags: list[Flag], inputs: float, alpha: float) -> list[Group]:
    """`flags` are all those among so many `inputs`. The largest group comes first."""
    if len(flags) < _SMALLEST:
        return []
    known = model.spaces()[0].reference.neighbours
    points = np.stack([flag.point for flag in flags])
    groups, is_left = [], np.ones(len(flags), bool)
    # One fault may make several clusters, by its size and by the rest of each row.
    clustered, strays = defaultdict[Fault, list[Flag]](list), defaultdict[Fault, list[Flag]](list)
    for members in _clusters(points, known):
        if _is_crowded(points[members], known, inputs):
            is_left[members], found = False, [flags[at] for at in members]
            fault, count = Counter(map(_fault_of, found)).most_common(1)[0]
            if fault.column is not None and count >= _MOSTLY * len(found):
                clustered[fault] += found
            else:
                groups.append(Group(found))
    for at in np.flatnonzero(is_left):
        strays[_fault_of(flags[at])].append(flags[at])
    for fault, found in clustered.items():
        mildest = np.quantile([flag.p_value for flag in found], _MOSTLY)
        alike = [flag for flag in strays.pop(fault, []) if flag.p_value <= mildest]
        groups.append(Group(found + alike, fault.column))
    for fault, found in strays.items():
        if fault.column is not None and _are_too_strange(model, found, inputs, alpha):
            groups.append(Group(found, fault.column))
    return sorted(map(_typical_first, groups), key=lambda group: -len(group.flags))


def _fault_of(flag: Flag) -> Fault:
    if flag.reason.cause != "cell" or flag.blamed is None:
        return Fault(None, False)
    expected = flag.reason.expected
    return Fault(
        flag.blamed, isinstance(expected, float) and bool(flag.cells[flag.blamed] > expected)
    )


def _clusters(points: Array, known: Neighbours) -> list[Array]:
    """By HDBSCAN (Campello, Moulavi and Sander 2013). Some known inputs join in, so that even a
    single cluster has something to stand out from."""
    from sklearn.cluster import HDBSCAN

    others = known.reference[sample_of(np.arange(len(known.reference)), _KNOWN, 0)]
    smallest = max(_SMALLEST, len(points) // 100)
    search = HDBSCAN(smallest, _NEIGHBOURS, metric=known.norm, copy=False)
    labels = search.fit_predict(np.vstack([points, others]))[: len(points)]
    to_known = known.nearest(points, _SMALLEST - 1)[0].mean(axis=1)
    found = []
    for members in (np.flatnonzero(labels == label) for label in range(labels.max() + 1)):
        if len(members) >= _SMALLEST:  # a cluster takes in strays, which are nearer to known inputs
            fellows = Neighbours(points[members], known.norm).nearest(points[members], _SMALLEST)[0]
            found.append(members[fellows[:, 1:].mean(axis=1) < to_known[members]])
    return [members for members in found if len(members) >= _SMALLEST]


def _is_crowded(points: Array, known: Neighbours, inputs: float) -> bool:
    """Whether the batch has far more inputs around these than the training data has.

    False alarms lie in the gaps between training inputs, so each ball is drawn wide enough that a
    few of those should fall in it.
    """
    share = inputs / (inputs + len(known.reference))
    fellows = math.ceil(_NEIGHBOURS * max(1, share / (1 - share)))
    if fellows >= len(points):
        return False
    search = Neighbours(points, known.norm)
    distances = search.nearest(points, fellows + 1)[0]
    radius = np.median(distances[:, -1])
    ours = int(np.sum(distances[:, 1] <= radius))
    theirs = int(np.sum(search.nearest(known.reference, 1)[0] <= radius))
    return bool(binom.sf(ours - 1, ours + theirs, share) < _SIGNIFICANCE)


def _are_too_strange(model: Model, flags: list[Flag], inputs: float, alpha: float) -> bool:
    """Whether these alone are more than chance would flag in the whole batch."""
    if len(flags) < _SMALLEST:
        return False
    p_values = np.ones(round(inputs))
    p_values[: len(flags)] = [flag.p_value for flag in flags]
    found = compare_flags(model, model.calibrator.tally(p_values), alpha)
    return found.change.p_value < 0.01


def _typical_first(group: Group) -> Group:
    points = np.stack([flag.point for flag in group.flags]).astype(float)
    order = np.linalg.norm(points - np.median(points, axis=0), axis=1).argsort(kind="stable")
    return group._replace(flags=[group.flags[at] for at in order])
