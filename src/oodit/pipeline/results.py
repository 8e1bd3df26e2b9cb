"""The result table: one row for each input."""

import itertools
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.components.scorers.base import ClassPrediction
from oodit.data.schema import Prepared
from oodit.data.source import Source
from oodit.data.table.schema import TableSchema
from oodit.errors import InputError, warn
from oodit.pipeline.calibration import check_rate, inputs_needed
from oodit.pipeline.ensemble import FittedView
from oodit.pipeline.model import Model, Scored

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
]
VERDICTS = ("unknown", "ambiguous", "known", "unreadable")
#: An input is between classes if the runner-up is at least this likely, relative to the winner.
_CLOSE_SECOND = 1 / 3
_ROWS_WRITTEN = 4096

#: Columns of `COLUMNS` but the verdict, and the texts from which `decide` picks the reason. An
#: FDR cutoff is known only after the last input, so findings must be able to wait for it.
Findings = Mapping[str, Array]


def chosen_rate(model: Model, alpha: float | None, fdr: float | None) -> float:
    """The p-value above which nothing will be flagged. Warns if none can be that small."""
    if alpha is not None and fdr is not None:
        raise InputError("Give either alpha or fdr, not both.")
    name, rate = (
        ("fdr", fdr) if fdr is not None else ("alpha", model.alpha if alpha is None else alpha)
    )
    rate, count = check_rate(rate, name), len(model.calibration)
    if count < inputs_needed(rate):
        warn(
            f"{name} = {rate:g} cannot be reached, so nothing will be flagged: with {count:,} "
            f"calibration inputs the smallest p-value is {1 / (count + 1):.3g}. It takes at least "
            f"{inputs_needed(rate):,}. Fit on more data, or recalibrate."
        )
    return rate


def examine(model: Model, scored: Scored, source: str, rate: float) -> Findings:
    prepared, count = scored.prepared, len(scored.scores)
    rows, p_values = prepared.readable, model.calibration.p_values(scored.scores)
    found = _blank(count) | {
        "id": np.asarray(prepared.chunk.ids),
        "p_value": p_values,
        "score": scored.scores,
    }
    found["source"][:] = source
    for row, problem in prepared.problems.items():
        found["problem"][row] = problem
    found["note"][rows[scored.truncated]] = "the text was truncated"
    if len(places := np.flatnonzero(p_values[rows] <= rate)):
        views = [model.ensemble.views[number] for number in scored.evidence[places].argmax(axis=1)]
        found["view"][rows[places]] = [view.name for view in views]
        found["suspicion"][rows[places]] = _suspicions(model, scored.prepared, places, views)
    if len(rows) and (opinion := model.predict_classes(scored.encodings)) is not None:
        _add_opinion(found, rows, opinion, model.class_names)
    return found


def _blank(count: int) -> dict[str, Array]:
    numbers = ("p_value", "score", "aleatoric", "epistemic")
    texts = ("source", "view", "problem", "suspicion", "doubt", "note")
    return (
        {"id": np.arange(count), "prediction": np.full(count, None, object)}
        | {name: np.full(count, np.nan) for name in numbers}
        | {name: np.full(count, "", object) for name in texts}
    )


def _suspicions(
    model: Model, prepared: Prepared, places: Array, views: list[FittedView]
) -> list[str]:
    if model.explainer is not None and isinstance(model.schema, TableSchema):
        cells = prepared.chunk.take(prepared.readable[places]).items
        return model.explainer.reasons(prepared.batch.values[places], cells)
    parts = model.ensemble.representations
    return [f"{view.scorer.symptom} ({parts[view.key].name} view)" for view in views]


def _add_opinion(
    found: dict[str, Array], rows: Array, opinion: ClassPrediction, names: list[Any]
) -> None:
    probabilities, places = opinion.probabilities.copy(), np.arange(len(rows))
    first = probabilities.argmax(axis=1)
    top = probabilities[places, first]
    probabilities[places, first] = 0
    second = probabilities.argmax(axis=1)
    runner_up = probabilities[places, second]
    found["prediction"][rows] = np.fromiter(names, object)[first]
    found["aleatoric"][rows], found["epistemic"][rows] = opinion.aleatoric, opinion.epistemic
    for i in np.flatnonzero((runner_up >= _CLOSE_SECOND * top) & (runner_up > 0)):
        found["doubt"][rows[i]] = (
            f"between {names[first[i]]} ({top[i]:.0%}) and {names[second[i]]} ({runner_up[i]:.0%})"
        )


def join(pieces: list[Findings]) -> Findings:
    if len(pieces) <= 1:
        return pieces[0] if pieces else _blank(0)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def decide(found: Findings, cutoff: float) -> pd.DataFrame:
    """Flag the inputs whose p-value is at most `cutoff`."""
    flagged = found["p_value"] <= cutoff
    cases = [np.isnan(found["p_value"]), flagged, found["doubt"] != ""]
    reason = np.select(cases, [found["problem"], found["suspicion"], found["doubt"]], "")
    for row in np.flatnonzero(found["note"] != ""):
        reason[row] = "; ".join(filter(None, [reason[row], found["note"][row]]))
    decided = {
        "verdict": np.select(cases, ["unreadable", "unknown", "ambiguous"], "known").astype(object),
        "reason": reason,
        "view": np.where(flagged, found["view"], ""),
    }
    return pd.DataFrame({name: decided.get(name, found.get(name)) for name in COLUMNS}, copy=False)


def findings(model: Model, sources: Iterable[Source], rate: float) -> Iterator[Findings]:
    for source in sources:
        for scored in model.stream(source):
            yield examine(model, scored, source.name, rate)


def _gathered(found: Iterable[Findings]) -> Iterator[Findings]:
    """Images come a few at a time. Each piece costs a data frame, and in Parquet a row group whose
    description stays in memory to the end."""
    # Joining ids of two types would turn whole numbers into floats or text.
    for _, alike in itertools.groupby(found, lambda piece: piece["id"].dtype.kind):
        pieces, rows = [], 0
        for piece in alike:
            pieces.append(piece)
            if (rows := rows + len(piece["score"])) >= _ROWS_WRITTEN:
                yield join(pieces)
                pieces, rows = [], 0
        if pieces:
            yield join(pieces)


def _fdr_cutoff(model: Model, tally: Array, fdr: float) -> float:
    cutoff, count = model.calibration.fdr_cutoff(tally, fdr), len(model.calibration)
    if not cutoff and tally[0] and count >= inputs_needed(fdr):
        warn(
            f"Nothing is flagged at fdr = {fdr:g}, although {tally[0]:,} of {tally.sum():,} inputs "
            f"are stranger than all {count:,} calibration inputs: their p-values can go no lower. "
            "Recalibrate on more data, or use alpha."
        )
    return cutoff


def tables(
    model: Model, found: Iterable[Findings], rate: float, fdr: bool
) -> Iterator[pd.DataFrame]:
    """The result table in pieces. For an FDR, findings wait on disk until all have been seen."""
    found = _gathered(found)
    if not fdr:
        yield from (decide(piece, rate) for piece in found)
        return
    calibration = model.calibration
    tally, count = calibration.tally(np.zeros(0)), 0
    with tempfile.TemporaryFile() as waiting:
        for piece in found:
            pickle.dump(piece, waiting)
            tally, count = tally + calibration.tally(piece["p_value"]), count + 1
        cutoff = _fdr_cutoff(model, tally, rate)
        waiting.seek(0)
        yield from (decide(pickle.load(waiting), cutoff) for _ in range(count))


def inspect(model: Model, data: Any, alpha: float | None, fdr: float | None) -> pd.DataFrame:
    rate = chosen_rate(model, alpha, fdr)
    found = join(list(findings(model, [model.open(data)], rate)))
    if fdr is not None:
        rate = _fdr_cutoff(model, model.calibration.tally(found["p_value"]), rate)
    return decide(found, rate)
