"""A fitted model measured on inputs known to be known, and known to be unknown."""

from typing import Any

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.cells import as_text, category, map_distinct
from oodit.data.labels import read_labels
from oodit.data.sets import open_sets
from oodit.data.source import Source
from oodit.errors import InputError
from oodit.evaluation import metrics
from oodit.pipeline import results
from oodit.pipeline.calibration import is_flagged
from oodit.pipeline.model import Model


def evaluate(
    model: Model,
    known: Any,
    unknown: Any,
    alpha: float,
    labels: Any,
    sheet: str | None,
    ambiguous_ratio: float,
) -> dict[str, Any]:
    """Unreadable inputs are counted and left out. Shares are fractions."""
    source = model.open(known, sheet)
    unknown_sets = open_sets(unknown, model.schema, model.hints(sheet))
    table, own_labels = _results_and_labels(model, source, alpha, ambiguous_ratio)
    readable = _readable(table["score"].to_numpy(), source)
    truth = own_labels if labels is None else labels
    if truth is not None:
        truth = read_labels(truth, len(table), "labels")[readable]
    table = table[readable]
    report: dict[str, Any] = {
        "alpha": alpha,
        "false_alarm_rate": float(np.mean(table["verdict"] == "unknown")),
        "n_known": len(table),
        "n_unreadable": int(np.sum(~readable)),
    }
    if truth is not None or model.class_names:
        report |= _by_class(table, truth)
    if truth is not None and model.class_names:
        report |= _accuracy(table, truth)
    report["unknown"] = {
        name: _detection(model, table["score"].to_numpy(), other, alpha)
        for name, other in unknown_sets.items()
    }
    return report


def _results_and_labels(
    model: Model, source: Source, alpha: float, ambiguous_ratio: float
) -> tuple[pd.DataFrame, Array | None]:
    pieces = []
    labels = []
    for scored in model.stream(source):
        # At a rate of 0 nothing is explained, which saves time.
        pieces.append(results.examine(model, scored, "", 0.0, ambiguous_ratio))
        if scored.batch.records.labels is not None:
            labels.append(scored.batch.records.labels)
    return results.decide(results.join(pieces), alpha), np.concatenate(labels) if labels else None


def _by_class(table: pd.DataFrame, truth: Array | None) -> dict[str, Any]:
    given = table["prediction"].to_numpy(object) if truth is None else truth
    classes = map_distinct(given, as_text, object)
    flagged = (table["verdict"] == "unknown").to_numpy()
    return {
        "classes_are": "predicted" if truth is None else "given",
        "false_alarm_rate_by_class": {
            name: float(flagged[classes == name].mean()) for name in sorted(set(classes))
        },
    }


def _accuracy(table: pd.DataFrame, truth: Array) -> dict[str, Any]:
    predicted = table["prediction"].to_numpy(object)
    wrong = map_distinct(truth, category, object) != map_distinct(predicted, category, object)
    by_verdict = {}
    for verdict in ("known", "ambiguous", "unknown"):
        rows = (table["verdict"] == verdict).to_numpy()
        if rows.any():
            share, error_rate = float(rows.mean()), float(wrong[rows].mean())
            by_verdict[verdict] = {"share": share, "error_rate": error_rate}
    return {"accuracy": float(1 - wrong.mean()), "by_verdict": by_verdict}


def _detection(model: Model, known: Array, source: Source, alpha: float) -> dict[str, float]:
    scores = model.scores(source)
    kept = scores[_readable(scores, source)]
    return metrics.detection_metrics(known, kept) | {
        "detection_rate": float(is_flagged(model.calibration.p_values(kept), alpha).mean()),
        "n": len(kept),
        "n_unreadable": len(scores) - len(kept),
    }


def _readable(scores: Array, source: Source) -> Array:
    readable: Array = ~np.isnan(scores)
    if not readable.any():
        raise InputError(f"{source.title} has no readable input to evaluate on.")
    return readable
