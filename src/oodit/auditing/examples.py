"""What an audit's report shows beside its figures: charts, and the inputs themselves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from oodit.arrays import Array
from oodit.auditing.experiment import Experiment, ScoredSet
from oodit.auditing.view_measures import ViewMeasures
from oodit.data.cells import as_text
from oodit.data.previews import previews_of, revisit
from oodit.data.table.explanations import ColumnProfile
from oodit.data.table.schema import TableSchema
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.pipeline.training_set import TrainingSet

_BINS, _POINTS, _STRANGEST, _FORGOTTEN, _MISTAKEN_FOR = 30, 300, 12, 6, 3


def histogram(known: Array, unknown: Array | None) -> dict[str, Any]:
    """Each side's share in each bin. The far tails fold into the end bins."""
    sides = {"known": known} | ({} if unknown is None else {"unknown": unknown})
    ends = np.array([np.quantile(side, [0.005, 0.97]) for side in sides.values()])
    low, high = ends.min(), max(ends.max(), ends.min() + 1e-6 * (1 + abs(ends.min())))
    bins = int(np.clip(1.5 * min(map(len, sides.values())) ** 0.5, 10, _BINS))
    counts = {
        n: np.histogram(np.clip(s, low, high), bins, (low, high))[0] / len(s)
        for n, s in sides.items()
    }
    return {"low": float(low), "high": float(high)} | {
        n: c.round(4).tolist() for n, c in counts.items()
    }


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


def strangest_training(study: Experiment, rows: Array, scores: Array) -> list[dict[str, Any]]:
    order = np.argsort(-scores, kind="stable")[: min(_STRANGEST, len(rows) // 4)]
    training, places = study.training, rows[order]
    classes = training.captions(places) if training.labels is not None else [None] * len(places)
    columns = {
        "id": map(as_text, training.ids[places]),
        "class": classes,
        "score": scores[order].tolist(),
        "reason": _reasons(training, places),
        "preview": training.previews(places),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _reasons(training: TrainingSet, places: Array) -> Sequence[str | None]:
    """For a table: what sets each of these rows apart from all the others."""
    schema = training.schema
    found: dict[int, str] = {}
    if isinstance(schema, TableSchema):
        profile = ColumnProfile.fit(np.delete(training.batch.values, places, 0), schema.columns)
        for rows, prepared in revisit(training.source, schema, training.rows[places]):
            reasons = profile.reasons(prepared.batch.values, prepared.chunk.items)
            found |= dict(zip(rows, reasons, strict=True))
    return [found.get(row) for row in training.rows[places]]


def forgotten_inputs(
    study: Experiment, unknown: Mapping[str, ScoredSet], place: int
) -> list[dict[str, Any]]:
    """The unknown inputs that one view finds most ordinary, with their nearest training inputs."""
    key, known = study.ensemble.views[place].key, study.known.scores[:, place]
    search, training, found = Neighbours(study.encodings[key].latent), study.training, []
    for name, seen in unknown.items():
        scores = seen.scores[:, place]
        order = np.argsort(scores, kind="stable")[: max(2, _FORGOTTEN // len(unknown))]
        order = order[scores[order] <= np.quantile(known, 0.95)]
        nearest = study.rows[search.nearest(seen.encodings[key].latent[order], _MISTAKEN_FOR)[1]]
        beside = iter(training.previews(nearest.ravel()))
        shown = previews_of(seen.source, training.schema, seen.rows[order])
        found += [
            {
                "set": name,
                "id": as_text(seen.ids[row]),
                "p_value": float((1 + np.sum(known >= scores[row])) / (len(known) + 1)),
                "preview": preview,
                "nearest": [
                    {"caption": c, "preview": next(beside)} for c in training.captions(near)
                ],
            }
            for row, preview, near in zip(order, shown, nearest, strict=True)
        ]
    return found


def charts(
    study: Experiment,
    measurer: ViewMeasures,
    unknown: Mapping[str, ScoredSet],
    views: list[dict[str, Any]],
) -> dict[str, Any]:
    pooled = np.concatenate([seen.scores for seen in unknown.values()]) if unknown else None
    drawn: dict[str, Any] = {"histograms": [], "densities": {}, "curves": {}}
    for place, view in enumerate(views):
        known, key = study.known.scores[:, place], study.ensemble.views[place].key
        odd = None if pooled is None else pooled[:, place]
        drawn["histograms"].append(histogram(known, odd))
        if odd is not None:
            curves = drawn["curves"].setdefault(view["representation"], {})
            curves[view["scorer"]] = roc_curve(known, odd)
        if not view["is_reference"]:
            points = rank_scatter(measurer.density(measurer.reference), measurer.density(key))
            drawn["densities"][view["representation"]] = (view["density_spearman"], points)
    return drawn
