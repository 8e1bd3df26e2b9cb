"""Measures of what a latent space has kept."""

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from oodit import runtime
from oodit.arrays import Array
from oodit.numerics import ranking
from oodit.numerics.forest.model import Forest
from oodit.numerics.geometry.density import log_density, usual_bandwidth
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import column_scales
from oodit.numerics.geometry.subspace import Subspace

_NEIGHBOURS, _FOLDS, _PROBE_WIDTH = 10, 5, 128
#: The fewest inputs on each side for a probe.
PROBE_INPUTS = _FOLDS


def spearman(first: Array, second: Array) -> float | None:
    """None if either is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return round(float(np.corrcoef(rankdata(first), rankdata(second))[0, 1]), 12)


def density(training: Array, queries: Array) -> Array:
    return log_density(queries, training, usual_bandwidth(training))


def neighbourhoods(training: Array, queries: Array) -> Array:
    return Neighbours(training).nearest(queries, _NEIGHBOURS)[1]


def overlap(first: Array, second: Array) -> float:
    """The share of neighbours that two spaces agree on."""
    return float((first[:, :, None] == second[:, None]).any(axis=2).mean())


def probe_auroc(known: Array, unknown: Array, seed: int) -> float | None:
    """How well a classifier that is shown both sides can part them, out of fold (Li et al. 2025).

    The better of a linear model and a forest: either alone would miss information that is there.
    """
    if min(len(known), len(unknown)) < PROBE_INPUTS:
        return None
    points, sides = np.concatenate([known, unknown]), np.repeat([0, 1], [len(known), len(unknown)])
    if points.shape[1] > _PROBE_WIDTH:
        points = np.column_stack(Subspace.fit(points, _PROBE_WIDTH).split(points))
    points = (points - points.mean(axis=0, dtype=np.float64)) / column_scales(points)
    areas = []
    for train, test in StratifiedKFold(_FOLDS, shuffle=True, random_state=seed % 2**32).split(
        points, sides
    ):
        with runtime.using(verbose=False):
            probes = (LogisticRegression(C=0.1, max_iter=500), Forest(50, None, seed, 3))
            found = [
                p.fit(points[train], sides[train]).predict_proba(points[test])[:, 1] for p in probes
            ]
        areas.append([ranking.auroc(f[sides[test] == 0], f[sides[test] == 1]) for f in found])
    return float(np.mean(areas, axis=0).max())
