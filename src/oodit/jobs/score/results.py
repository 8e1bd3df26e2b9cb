"""The result table: one row for each input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, Batch, Past, Reason, is_flagged
from oodit.core.cells import object_array
from oodit.core.past import UNSEEN, WARM_UP
from oodit.errors import without_warnings
from oodit.jobs.score.episodes import Episodes
from oodit.jobs.score.reasons import reasons_for
from oodit.model.model import Model, Scored
from oodit.numerics.uncertainty.measures import ClassPrediction
from oodit.options import Options

COLUMNS = [
    "id",
    "verdict",
    "p_value",
    "score",
    "prediction",
    "aleatoric",
    "epistemic",
    "reason",
    "source",
    "view",
    "column",
    "expected",
    "nearest",
    "episode",
    "error_risk",
]
VERDICTS = ("unknown", "ambiguous", "known", "unreadable")

#: Columns of `COLUMNS` but the verdict, and the texts from which `decide` picks the reason. An
#: FDR cutoff is known only after the last input, so findings must be able to wait for it.
Findings = Mapping[str, Array]


def examine(
    model: Model,
    scored: Scored,
    source: str,
    rate: float,
    ambiguous_ratio: float = Options.ambiguous_ratio,
    with_maps: bool = False,
    p_values: Array | None = None,
) -> Findings:
    """Only the inputs that `rate` flags are explained. A "map" is a `HeatMap`, or None."""
    batch, known = scored.batch, model.explaining.known_inputs
    p_values = model.calibrator.p_values(scored.scores) if p_values is None else p_values
    found = found_of(batch, p_values, scored.scores)
    found["source"][:] = source
    if not len(batch):
        return found
    found["note"][batch.rows[scored.truncated]] = "the text was truncated"
    if batch.past is not None:
        found["note"][batch.rows] = _notes(batch.past)
    flagged = np.flatnonzero(is_flagged(found["p_value"][batch.rows], rate))
    reasons = reasons_for(model, scored, flagged)
    if maps := model.heat_maps(scored) if with_maps or reasons else []:
        areas = (maps[place].hottest_place() for place in flagged)
        reasons = [r._replace(area=area) for r, area in zip(reasons, areas, strict=True)]
    if with_maps:
        found["map"][batch.rows] = object_array(maps)
    if known is not None:
        nearest = model.ensemble.nearest(scored.encodings)
        found["nearest"][batch.rows] = known.ids_at(nearest)
        if known.excerpts is not None:
            quoted = (known.excerpts[place] for place in nearest[flagged])
            reasons = [r._replace(nearest=text) for r, text in zip(reasons, quoted, strict=True)]
    add_reasons(found, batch.rows[flagged], reasons)
    if (prediction := model.predict_classes(scored.encodings)) is not None:
        add_prediction(found, batch.rows, prediction, model.classes.names, ambiguous_ratio)
        found["error_risk"][batch.rows] = model.error_risks(scored, prediction)
    return found


def found_of(batch: Batch, p_values: Array, scores: Array) -> dict[str, Array]:
    """What there is to say of a batch's records before anything is explained."""
    found = blank(len(scores)) | {"p_value": p_values, "score": scores}
    found["id"] = np.asarray(batch.records.ids)
    if batch.records.lines is not None:
        found["line"][:] = batch.records.lines
    for row, problem in batch.records.problems.items():
        found["problem"][row] = problem
    if batch.past is not None:
        found["time"][batch.rows], found["series"][batch.rows] = batch.past.times, batch.past.names
        found["local"][batch.rows] = batch.past.local
    return found


def add_reasons(found: dict[str, Array], rows: Array, reasons: Sequence[Reason]) -> None:
    found["suspicion"][rows] = [reason.sentence() for reason in reasons]
    for name in ("view", "column", "cell", "expected"):
        found[name][rows] = [getattr(reason, name) for reason in reasons]


def _notes(past: Past) -> Array:
    cold = f"it lacks a past: the series began or resumed under {WARM_UP} rows ago"
    new = "its series was never seen, so its level is not judged"
    choices = object_array(["", cold, new, f"{cold}; {new}"])
    return np.asarray(
        choices[(past.history.depth[past.rows] < WARM_UP) + 2 * (past.series == UNSEEN)]
    )


def blank(count: int) -> dict[str, Array]:
    numbers = ("p_value", "score", "aleatoric", "epistemic", "error_risk", "time", "local", "line")
    texts = ("series", "source", "view", "column", "cell", "problem", "suspicion", "doubt", "note")
    others = ("prediction", "expected", "nearest", "map")
    found: dict[str, Array] = {"id": np.arange(count)}
    found |= {name: np.full(count, np.nan) for name in numbers}
    found |= {name: np.full(count, "", object) for name in texts}
    return found | {name: np.full(count, None, object) for name in others}


def add_prediction(
    found: dict[str, Array],
    rows: Array,
    prediction: ClassPrediction,
    names: list[Any],
    ratio: float,
    classes: Array | None = None,
) -> None:
    """`classes` names the class behind each probability, if those are of a few candidates only."""
    probabilities = prediction.probabilities.copy()
    places = np.arange(len(rows))
    first = probabilities.argmax(axis=1)
    top = probabilities[places, first]
    probabilities[places, first] = 0
    second = probabilities.argmax(axis=1)
    runner_up = probabilities[places, second]
    if classes is not None:
        first, second = classes[places, first], classes[places, second]
    found["prediction"][rows] = np.where(top > 0, np.fromiter(names, object)[first], np.array(None))
    found["note"][rows[top == 0]] = "your model gave no answer"
    found["aleatoric"][rows] = prediction.aleatoric
    found["epistemic"][rows] = prediction.epistemic
    for i in np.flatnonzero((runner_up >= ratio * top) & (runner_up > 0)):
        found["doubt"][rows[i]] = (
            f"between {names[first[i]]} ({top[i]:.0%}) and {names[second[i]]} ({runner_up[i]:.0%})"
        )


def join(pieces: list[Findings]) -> Findings:
    if len(pieces) <= 1:
        return pieces[0] if pieces else blank(0)
    return {name: _joined([piece[name] for piece in pieces]) for name in pieces[0]}


def _joined(arrays: list[Array]) -> Array:
    """Ids of two types stay as they are. NumPy would turn whole numbers into floats or text."""
    is_mixed = len({array.dtype.kind for array in arrays}) > 1
    return np.concatenate(arrays, dtype=object if is_mixed else None)


def as_table(columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns, copy=False)


_VERDICTS = np.array(["unreadable", "unknown", "ambiguous", "known"], object)


def decide(found: Findings, cutoff: float, episodes: Episodes | None = None) -> dict[str, Any]:
    """Flag the inputs whose p-value is at most `cutoff`. It gives each of `COLUMNS`."""
    flagged = is_flagged(found["p_value"], cutoff)
    numbers = np.zeros(len(flagged), np.int64) if episodes is None else episodes.add(found, flagged)
    cases = [np.isnan(found["p_value"]), flagged, found["doubt"] != ""]
    reason = np.select(cases, [found["problem"], found["suspicion"], found["doubt"]], "")
    for row in np.flatnonzero(found["note"] != ""):
        reason[row] = "; ".join(filter(None, [reason[row], found["note"][row]]))
    decided = {
        "verdict": _VERDICTS[np.select(cases, [0, 1, 2], 3)],
        "reason": reason,
        "view": np.where(flagged, found["view"], ""),
        "column": np.where(flagged, found["column"], ""),
        "expected": np.where(flagged, found["expected"], np.array(None)),
        "episode": pd.arrays.IntegerArray(numbers, numbers == 0),
    }
    return {name: decided.get(name, found.get(name)) for name in COLUMNS}


def warm_up(model: Model) -> None:
    """Loads the backbones and compiles the kernels, by scoring and explaining a made-up input."""
    with without_warnings():
        batch = model.kind.example()
        scored = model.score(batch)
        batch.records.ids = [0]
        examine(model, scored, "", rate=1.0)
        model.observe(scored)
