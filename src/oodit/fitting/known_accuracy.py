"""Measuring the prediction on labelled inputs that neither it nor the views have learnt from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Round, Splits
from oodit.errors import InputError, listed, warn
from oodit.fitting.class_predictor import class_predictor
from oodit.fitting.cross_fitter import CrossFitter, FitResult
from oodit.fitting.fitted_views import FittedViews
from oodit.fitting.network import outputs_by_agreement
from oodit.kinds.abilities import Columns
from oodit.model.accuracy import Answers, KnownAccuracy
from oodit.model.model import Model
from oodit.numerics.sampling import sample_of
from oodit.sources.labels import FOREIGN, NO_LABEL, UNLABELLED, class_numbers, number_classes

#: Fewer inputs say too little, and more add little.
_FEWEST, _ENOUGH, _MOST = 20, 2000, 50_000


class Labelled(NamedTuple):
    answers: Answers
    #: As they were given.
    labels: Array

    @staticmethod
    def join(pieces: list["Labelled"]) -> "Labelled":
        answers, labels = zip(*pieces, strict=True)
        arrays = map(np.concatenate, zip(*answers, strict=True))
        return Labelled(Answers(*arrays), np.concatenate(labels, dtype=object))

    def take(self, rows: Array) -> "Labelled":
        return Labelled(Answers(*(each[rows] for each in self.answers)), self.labels[rows])


def measured_by_rounds(
    model: Model, fitter: CrossFitter, splits: Splits, result: FitResult
) -> KnownAccuracy | None:
    """oodit's own predictor, fitted again without each round's held-out inputs."""
    training, fitted, held = fitter.training, result.fitted, result.held
    if training.labels is None or len(model.classes.names) < 2:
        return None
    rounds = [each for each in splits.rounds if len(each.held)]
    if not rounds and splits.tuning is not None and len(splits.tuning):
        rounds, held = [Round(splits.learnt, splits.tuning)], fitter.held_out(fitted, splits.tuning)
    scores = np.full(len(training.batch), np.nan)
    if rounds:
        scores[held.rows] = result.fusion.apply(held.scores, held.nearest)
    view = next((view for view in fitter.views if view.scorer.predicts_classes), fitter.views[0])
    names, pieces = np.fromiter(model.classes.names, object), list[Labelled]()
    for learnt, rows in reversed(rounds):  # in time, the last have learnt the most
        if sum(len(each.labels) for each in pieces) >= _ENOUGH:
            break
        other, rows = model, sample_of(rows, _MOST, training.seed)
        if np.isin(rows, fitted.rows).any():
            again = FittedViews.fit(training, [view], np.intersect1d(learnt, fitted.rows))
            classes = replace(model.classes, predictor=class_predictor(again, puts_back=False))
            other = replace(model, ensemble=again.ensemble, classes=classes)
        batch = training.batch.take(rows)
        if (prediction := other.predict_classes(other.ensemble.encode(batch))) is None:
            return None
        cells = Columns.of(model.kind).variable_cells(batch)
        answers = Answers.of(prediction.probabilities, scores[rows], cells)
        pieces.append(Labelled(answers, names[training.labels[rows]]))
    return _measured(model, Labelled.join(pieces)) if pieces else None


class LabelledSample:
    """Of calibration data. Past its bound, the inputs that draw the lowest numbers stay."""

    def __init__(self, seed: int) -> None:
        self._pieces: list[Labelled] = []
        self._random, self._draws = np.random.default_rng(seed), np.zeros(0)

    def add(self, answers: Answers, labels: Array) -> None:
        self._pieces.append(Labelled(answers, labels))
        self._draws = np.append(self._draws, self._random.random(len(labels)))
        if len(self._draws) > _MOST:
            rows = np.argsort(self._draws)[:_MOST]
            self._pieces, self._draws = [Labelled.join(self._pieces).take(rows)], self._draws[rows]

    def measured(self, model: Model, title: str, were_given: bool) -> Model:
        """Labels that the user gave apart must be of use. Those that came along need not."""
        if not self._pieces:
            return model
        found = Labelled.join(self._pieces)
        numbers = class_numbers(found.labels, model.classes.names)
        is_numbered = model.classes.names == list(range(len(model.classes.names)))
        if model.guards and (np.all(numbers < 0) or (is_numbered and FOREIGN in numbers)):
            model = _named_as(model, found)
            numbers = class_numbers(found.labels, model.classes.names)
        if np.any(numbers >= 0) and np.sum(numbers != UNLABELLED) >= _FEWEST:
            return replace(model, accuracy=_measured(model, found))
        classes = listed([str(name) for name in model.classes.names], "label")
        problem = (
            f"{title} cannot show how accurate the model is. That takes {_FEWEST} labelled inputs, "
            f"and the model predicts {classes}."
        )
        if were_given:
            raise InputError(problem)
        warn(problem)
        return model


def _named_as(model: Model, found: Labelled) -> Model:
    """A model that only numbers its outputs gets the label that each most often predicts."""
    names = list(model.classes.names)
    labelled = found.take(class_numbers(found.labels, names) != UNLABELLED)
    codes, given = number_classes(labelled.labels) or (np.zeros(0), [])
    if not 0 < len(given) <= len(names):
        return model
    outputs = outputs_by_agreement(codes, labelled.answers.predicted, len(given), len(names))
    for name, output in zip(given, outputs, strict=True):
        names[output] = name
    return replace(model, classes=replace(model.classes, names=names))


def _measured(model: Model, found: Labelled) -> KnownAccuracy | None:
    numbers = class_numbers(found.labels, model.classes.names)
    rows = np.flatnonzero((numbers != UNLABELLED) & (found.labels != NO_LABEL))
    if len(rows) < _FEWEST:
        return None
    answers = found.take(rows).answers
    variables = Columns.of(model.kind).variables()[: answers.cells.shape[1]]
    is_quantity = np.array([not each.categories for each in variables])
    return KnownAccuracy.fit(
        answers, numbers[rows], model.calibrator, is_quantity, model.record.seed
    )
