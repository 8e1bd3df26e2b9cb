"""The result table: one row for each input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.batch import Batch
from oodit.data.cells import object_array
from oodit.data.schema import Explainer, Explanation, Schema
from oodit.numerics.series.past import UNSEEN, WARM_UP, Past
from oodit.numerics.uncertainty.measures import ClassPrediction
from oodit.pipeline.calibration import is_flagged
from oodit.pipeline.ensemble import FittedView, ViewEnsemble
from oodit.pipeline.episodes import Episodes
from oodit.pipeline.model import Model, Scored
from oodit.pipeline.updates.additions import BAD_EXAMPLES_VIEW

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
]
VERDICTS = ("unknown", "ambiguous", "known", "unreadable")
#: An input is between classes if the runner-up is at least this likely, relative to the winner.
AMBIGUOUS_RATIO = 1 / 3

#: Columns of `COLUMNS` but the verdict, and the texts from which `decide` picks the reason. An
#: FDR cutoff is known only after the last input, so findings must be able to wait for it.
Findings = Mapping[str, Array]


def examine(
    model: Model,
    scored: Scored,
    source: str,
    rate: float,
    ambiguous_ratio: float = AMBIGUOUS_RATIO,
    with_maps: bool = False,
) -> Findings:
    """Only the inputs that `rate` flags are explained. A "map" is a `HeatMap`, or None."""
    batch = scored.batch
    p_values = model.calibration.p_values(scored.scores)
    found = blank(len(p_values)) | {
        "id": np.asarray(batch.records.ids),
        "p_value": p_values,
        "score": scored.scores,
    }
    found["source"][:] = source
    for row, problem in batch.records.problems.items():
        found["problem"][row] = problem
    found["note"][batch.rows[scored.truncated]] = "the text was truncated"
    if batch.past is not None:
        found["time"][batch.rows], found["series"][batch.rows] = batch.past.times, batch.past.names
        found["note"][batch.rows] = _notes(batch.past)
    flagged = np.flatnonzero(is_flagged(p_values[batch.rows], rate))
    if len(flagged):
        views = [model.ensemble.views[place] for place in scored.evidence[flagged].argmax(axis=1)]
        found["view"][batch.rows[flagged]] = [view.name for view in views]
        explained = zip(
            *explain(model.schema, model.ensemble, model.explainer, batch.take(flagged), views),
            strict=True,
        )
        for name, values in zip(
            ("suspicion", "column", "cell", "expected"), explained, strict=True
        ):
            found[name][batch.rows[flagged]] = values
    if scored.is_like_bad is not None:
        rows = batch.rows[flagged[scored.is_like_bad[flagged]]]
        found["view"][rows] = BAD_EXAMPLES_VIEW
        found["suspicion"][rows] = "like the inputs that were confirmed bad"
        found["column"][rows], found["cell"][rows], found["expected"][rows] = "", "", None
    maps = model.heat_maps(scored) if with_maps or len(flagged) else []
    for place in flagged if maps else ():
        if (where := maps[place].hottest_place()) is not None:
            found["suspicion"][batch.rows[place]] += f"; look at the {where}"
    if with_maps:
        found["map"][batch.rows] = object_array(maps)
    nearest = model.nearest_known(scored.encodings) if len(batch) else None
    if nearest is not None and (known := model.known_inputs) is not None:
        found["nearest"][batch.rows] = known.ids_at(nearest)
        if known.excerpts is not None:
            for row, place in zip(batch.rows[flagged], nearest[flagged], strict=True):
                found["suspicion"][row] += f'; nearest known: "{known.excerpts[place]}"'
    prediction = model.predict_classes(scored.encodings) if len(batch) else None
    if prediction is not None:
        add_prediction(found, batch.rows, prediction, model.class_names, ambiguous_ratio)
    return found


def _notes(past: Past) -> Array:
    cold = f"it lacks a past: the series began or resumed under {WARM_UP} rows ago"
    new = "its series was never seen, so its level is not judged"
    choices = object_array(["", cold, new, f"{cold}; {new}"])
    return np.asarray(
        choices[(past.history.depth[past.rows] < WARM_UP) + 2 * (past.series == UNSEEN)]
    )


def blank(count: int) -> dict[str, Array]:
    numbers = ("p_value", "score", "aleatoric", "epistemic", "time")
    texts = ("series", "source", "view", "column", "cell", "problem", "suspicion", "doubt", "note")
    return (
        {"id": np.arange(count)}
        | {
            name: np.full(count, None, object)
            for name in ("prediction", "expected", "nearest", "map")
        }
        | {name: np.full(count, np.nan) for name in numbers}
        | {name: np.full(count, "", object) for name in texts}
    )


def explain(
    schema: Schema,
    ensemble: ViewEnsemble,
    explainer: Explainer | None,
    batch: Batch,
    views: list[FittedView],
) -> list[Explanation]:
    """`views` are those that raised the flags."""
    explained = [Explanation()] * len(batch)
    keys, left = np.array([view.key for view in views]), np.ones(len(batch), bool)
    for key in np.unique(keys) if batch.past is not None else ():
        rows = batch.take(places := np.flatnonzero(keys == key))
        if (blames := ensemble.representations[key].blame(rows)) is not None:
            left[places] = False
            for place, found in zip(
                places.tolist(), schema.explain_blame(rows, blames), strict=True
            ):
                explained[place] = found
    if explainer is not None and left.any():
        rest = batch if left.all() else batch.take(np.flatnonzero(left))
        general = explainer.explain(rest, ensemble.relation_model())
        for place, found in zip(np.flatnonzero(left).tolist(), general, strict=True):
            explained[place] = found
    for place, (view, found) in enumerate(zip(views, explained, strict=True)):
        part = ensemble.representations[view.key]
        if found.reason is None:
            explained[place] = found._replace(reason=f"{view.scorer.symptom} ({part.name} view)")
        # The explainer sees only whether such a cell is there and can be read.
        elif part.column is not None and not found.reason.startswith(f"{part.column} "):
            explained[place] = Explanation(f"{part.column}: {view.scorer.symptom}", part.column)
    return explained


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
    found["prediction"][rows] = np.fromiter(names, object)[first]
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


def decide(found: Findings, cutoff: float, episodes: Episodes | None = None) -> pd.DataFrame:
    return as_table(decide_columns(found, cutoff, episodes))


def as_table(columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns, copy=False)


def decide_columns(
    found: Findings, cutoff: float, episodes: Episodes | None = None
) -> dict[str, Any]:
    """Flag the inputs whose p-value is at most `cutoff`. It gives each of `COLUMNS`."""
    flagged = is_flagged(found["p_value"], cutoff)
    numbers = np.zeros(len(flagged), np.int64) if episodes is None else episodes.add(found, flagged)
    cases = [np.isnan(found["p_value"]), flagged, found["doubt"] != ""]
    reason = np.select(cases, [found["problem"], found["suspicion"], found["doubt"]], "")
    for row in np.flatnonzero(found["note"] != ""):
        reason[row] = "; ".join(filter(None, [reason[row], found["note"][row]]))
    decided = {
        "verdict": np.select(cases, ["unreadable", "unknown", "ambiguous"], "known").astype(object),
        "reason": reason,
        "view": np.where(flagged, found["view"], ""),
        "column": np.where(flagged, found["column"], ""),
        "expected": np.where(flagged, found["expected"], np.array(None)),
        "episode": pd.arrays.IntegerArray(numbers, numbers == 0),
    }
    return {name: decided.get(name, found.get(name)) for name in COLUMNS}
