"""The inputs that an audit's report shows beside its figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.core import Array, Batch
from oodit.core.cells import as_text
from oodit.fitting.training_set import TrainingSet
from oodit.jobs.audit.experiment import Experiment
from oodit.kinds.abilities import Explains
from oodit.kinds.loading import previews_of, read_again
from oodit.numerics.geometry.neighbours import Neighbours

_STRANGEST = 12
_FORGOTTEN = 6
_MISTAKEN_FOR = 3


def strangest_training(training: TrainingSet, rows: Array, scores: Array) -> list[dict[str, Any]]:
    order = np.argsort(-scores, kind="stable")[: min(_STRANGEST, len(rows) // 4)]
    places = rows[order]
    classes = training.captions(places) if training.labels is not None else [None] * len(places)
    columns = {
        "id": map(as_text, training.batch.ids[places]),
        "line": _lines(training.batch, places),
        "class": classes,
        "score": scores[order].tolist(),
        "reason": _reasons(training, places),
        "preview": training.previews(places),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _lines(batch: Batch, places: Array) -> list[int | None]:
    lines = batch.records.lines
    return [None] * len(places) if lines is None else lines[batch.rows[places]].tolist()


def _reasons(training: TrainingSet, places: Array) -> Sequence[str | None]:
    """What sets each of these inputs apart from all the others, if their kind can say."""
    wanted = training.batch.rows[places]
    explainer = Explains.of(training.kind).fit_explainer(
        np.delete(training.batch.values, places, 0)
    )
    found: dict[int, str] = {}
    if explainer is not None:
        for rows, batch in read_again(training.source, training.kind, wanted):
            explained = zip(rows, explainer.explain(batch), strict=True)
            found |= {row: each.text for row, each in explained if each.text}
    return [found.get(row) for row in wanted]


def forgotten_inputs(experiment: Experiment, place: int) -> list[dict[str, Any]]:
    """The unknown inputs that one view finds most ordinary, with their nearest training inputs."""
    training, unknown = experiment.training, experiment.unknown
    key = experiment.ensemble.views[place].key
    known = experiment.known.scores[:, place]
    calibration = FixedCalibrator.fit([known], "given")
    search = Neighbours(experiment.encodings[key].latent)
    found = []
    for name, scored in unknown.items():
        scores = scored.scores[:, place]
        order = np.argsort(scores, kind="stable")[: max(2, _FORGOTTEN // len(unknown))]
        order = order[scores[order] <= np.quantile(known, 0.95)]
        _, neighbours = search.nearest(scored.encodings[key].latent[order], _MISTAKEN_FOR)
        nearest = experiment.rows[neighbours]
        beside = iter(training.previews(nearest.ravel()))
        shown = previews_of(scored.source, training.kind, scored.batch.rows[order])
        found += [
            {
                "set": name,
                "id": as_text(scored.batch.ids[row]),
                "line": _lines(scored.batch, order[[at]])[0],
                "p_value": float(calibration.p_values(scores[row])),
                "preview": preview,
                "nearest": [
                    {"caption": caption, "preview": next(beside)}
                    for caption in training.captions(near)
                ],
            }
            for at, (row, preview, near) in enumerate(zip(order, shown, nearest, strict=True))
        ]
    return found
