"""The points and bars of an audit's charts."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from oodit.core import Array
from oodit.jobs.audit.view_measures import ViewMeasures
from oodit.kinds.abilities import Previews

_BINS = 30
_POINTS = 300


def audit_charts(measures: ViewMeasures, views: list[dict[str, Any]]) -> dict[str, Any]:
    experiment, unknown = measures.experiment, measures.unknown
    pooled = np.concatenate([scored.scores for scored in unknown.values()]) if unknown else None
    drawn: dict[str, Any] = {"histograms": [], "densities": {}, "curves": {}}
    for place, view in enumerate(views):
        known, key = experiment.known.scores[:, place], experiment.ensemble.views[place].key
        odd = None if pooled is None else pooled[:, place]
        drawn["histograms"].append(histogram(known, odd))
        if odd is not None:
            curves = drawn["curves"].setdefault(view["representation"], {})
            curves[view["scorer"]] = roc_curve(known, odd)
        if not view["is_reference"]:
            points = rank_scatter(measures.density(measures.reference), measures.density(key))
            drawn["densities"][view["representation"]] = (view["density_spearman"], points)
    kind = experiment.training.kind
    has_ids = kind.id_column() is not None
    return drawn | {"preview_style": Previews.of(kind).preview_style, "has_ids": has_ids}


def histogram(known: Array, unknown: Array | None) -> dict[str, Any]:
    """Each side's share in each bin. The far tails fold into the end bins."""
    sides = {"known": known} | ({} if unknown is None else {"unknown": unknown})
    ends = np.array([np.quantile(side, [0.005, 0.97]) for side in sides.values()])
    low, high = ends.min(), max(ends.max(), ends.min() + 1e-6 * (1 + abs(ends.min())))
    bins = int(np.clip(1.5 * min(map(len, sides.values())) ** 0.5, 10, _BINS))
    drawn: dict[str, Any] = {"low": float(low), "high": float(high)}
    for name, side in sides.items():
        counts = np.histogram(np.clip(side, low, high), bins, (low, high))[0]
        drawn[name] = (counts / len(side)).round(4).tolist()
    return drawn


def roc_curve(known: Array, unknown: Array) -> list[list[float]]:
    thresholds = np.quantile(np.concatenate([known, unknown]), np.linspace(1, 0, 120))
    rates = [
        1 - np.searchsorted(np.sort(side), thresholds) / len(side) for side in (known, unknown)
    ]
    return [[0.0, 0.0], *np.column_stack(rates).round(4).tolist()]


def rank_scatter(first: Array, second: Array) -> list[list[float]]:
    ranks = np.column_stack([rankdata(first), rankdata(second)]) / len(first)
    points: list[list[float]] = ranks[:: 1 + len(ranks) // _POINTS].round(3).tolist()
    return points
