"""A fitted model measured on inputs known to be known, and known to be unknown."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.cells import as_text, category, map_distinct
from oodit.data.labels import read_labels
from oodit.errors import InputError
from oodit.evaluation import metrics
from oodit.pipeline import results
from oodit.pipeline.model import Model


def evaluate(
    model: Model, known: Any, unknown: Mapping[str, Any], alpha: float | None, labels: Any = None
) -> dict[str, Any]:
    """Unreadable inputs are counted and left out. Shares are fractions."""
    rate = results.chosen_rate(model, alpha, None)
    source, others = model.open(known), {name: model.open(data) for name, data in unknown.items()}
    pieces, given = [], []
    for scored in model.stream(source):
        pieces.append(results.examine(model, scored, "", rate=0.0))
        given += [] if scored.prepared.chunk.labels is None else [scored.prepared.chunk.labels]
    found = results.join(pieces)
    readable = _readable(found["score"], source.title)
    scores, flagged = found["score"][readable], found["p_value"][readable] <= rate
    report: dict[str, Any] = {
        "alpha": rate,
        "false_alarm_rate": float(flagged.mean()),
        "n_known": len(scores),
        "n_unreadable": int(np.sum(~readable)),
    }
    predicted = found["prediction"][readable]
    truth = np.concatenate(given) if labels is None and given else labels
    if truth is not None:
        truth = read_labels(truth, len(readable), "labels")[readable]
    if truth is not None or model.class_names:
        classes = map_distinct(predicted if truth is None else truth, as_text, object)
        report["classes_are"] = "predicted" if truth is None else "given"
        report["false_alarm_rate_by_class"] = {
            name: float(flagged[classes == name].mean()) for name in sorted(set(classes))
        }
    if truth is not None and model.class_names:
        wrong = map_distinct(truth, category, object) != map_distinct(predicted, category, object)
        doubted = found["doubt"][readable] != ""
        verdicts = {
            "known": ~flagged & ~doubted,
            "ambiguous": ~flagged & doubted,
            "unknown": flagged,
        }
        report["accuracy"] = float(1 - wrong.mean())
        report["by_verdict"] = {
            verdict: {"share": float(rows.mean()), "error_rate": float(wrong[rows].mean())}
            for verdict, rows in verdicts.items()
            if rows.any()
        }
    report["unknown"] = {}
    for name, other in others.items():
        strange = model.scores(other)
        kept = strange[_readable(strange, other.title)]
        report["unknown"][name] = metrics.detection_metrics(scores, kept) | {
            "detection_rate": float(np.mean(model.calibration.p_values(kept) <= rate)),
            "n": len(kept),
            "n_unreadable": len(strange) - len(kept),
        }
    return report


def _readable(scores: Array, title: str) -> Array:
    readable: Array = ~np.isnan(scores)
    if not readable.any():
        raise InputError(f"{title} has no readable input to evaluate on.")
    return readable
