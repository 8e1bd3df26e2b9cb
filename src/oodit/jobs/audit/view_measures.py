"""The figures of an audit, for each view."""

from functools import cache
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from oodit.core import Array, runtime
from oodit.jobs.audit.experiment import PROBE_INPUTS, Experiment
from oodit.jobs.evaluate import metrics
from oodit.methods.scorers.base import required
from oodit.model.classes import ClassPredictor
from oodit.numerics import ranking
from oodit.numerics.forest.model import Forest
from oodit.numerics.geometry.density import log_density, usual_bandwidth
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import column_scales
from oodit.numerics.geometry.subspace import Subspace
from oodit.numerics.uncertainty.measures import ClassPrediction

_NEIGHBOURS, _PROBE_WIDTH = 10, 128


def spearman(first: Array, second: Array) -> float | None:
    """None if either is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return round(float(np.corrcoef(rankdata(first), rankdata(second))[0, 1]), 12)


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
    folds, areas = StratifiedKFold(PROBE_INPUTS, shuffle=True, random_state=seed % 2**32), []
    for train, test in folds.split(points, sides):
        with runtime.using(verbose=False):
            probes = (LogisticRegression(C=0.1, max_iter=500), Forest(50, None, seed, 3))
            found = [
                p.fit(points[train], sides[train]).predict_proba(points[test])[:, 1] for p in probes
            ]
        areas.append([ranking.auroc(f[sides[test] == 0], f[sides[test] == 1]) for f in found])
    return float(np.mean(areas, axis=0).max())


def mean_of(values: Any) -> float | None:
    """Of those that are there."""
    present = [value for value in values if value is not None and not np.isnan(value)]
    return float(np.mean(present)) if present else None


class ViewMeasures:
    """What depends only on the representation is computed once for all its views."""

    def __init__(self, experiment: Experiment, reference: str) -> None:
        self.experiment, self.unknown, self.reference = experiment, experiment.unknown, reference
        self.density, self.neighbours = cache(self._density), cache(self._neighbours)
        self.probe, self.predicted = cache(self._probe), cache(self._predicted)
        self.shifts = experiment.shift_aurocs()
        self.hidden_classes, self.class_aurocs = experiment.held_out_class_aurocs()

    def _sides(self, key: str) -> tuple[Array, Array]:
        return self.experiment.encodings[key].latent, self.experiment.known.encodings[key].latent

    def _density(self, key: str) -> Array:
        training, known = self._sides(key)
        return log_density(known, training, usual_bandwidth(training))

    def _neighbours(self, key: str) -> Array:
        training, known = self._sides(key)
        return Neighbours(training).nearest(known, _NEIGHBOURS)[1]

    def _probe(self, key: str, name: str) -> float | None:
        unknown = self.unknown[name].encodings[key].latent
        return probe_auroc(self._sides(key)[1], unknown, self.experiment.seed)

    def _predicted(self, key: str) -> ClassPrediction:
        experiment, labels = self.experiment, required(self.experiment.training.labels)
        predictor = ClassPredictor.fit(
            self._sides(key)[0], labels[experiment.rows], experiment.seed
        )
        return predictor.predict_classes(experiment.validation.encodings[key].latent)

    def views(self) -> list[dict[str, Any]]:
        measured = []
        with runtime.progress("Measuring the views", len(self.experiment.views)) as advance:
            for place in range(len(self.experiment.views)):
                measured.append(self._view(place))
                advance(1)
        return measured

    def _view(self, place: int) -> dict[str, Any]:
        view, key = self.experiment.views[place], self.experiment.ensemble.views[place].key
        sets = {name: self._against(place, key, name) for name in self.unknown}
        shifts = {name: float(areas[place]) for name, areas in self.shifts.items()}
        agreed = self.neighbours(self.reference)[:, :, None] == self.neighbours(key)[:, None]
        proxies = {
            "held_out_classes_auroc": mean_of([self.class_aurocs[place]]),
            "synthetic_shifts_auroc": mean_of(shifts.values()),
        }
        return {
            "view": view.name,
            "representation": view.representation.spec,
            "scorer": view.scorer.spec,
            "auroc": mean_of(found["auroc"] for found in sets.values()),
            "probe_auroc": mean_of(found["probe_auroc"] for found in sets.values()),
            "density_spearman": spearman(self.density(self.reference), self.density(key)),
            "neighbours_kept": float(agreed.any(axis=2).mean()),
            "is_reference": key == self.reference,
            **self._classifying(place, key),
            "proxy_auroc": mean_of(proxies.values()),
            "proxies": proxies | {"synthetic_shifts": shifts},
            "unknown": sets,
        }

    def _against(self, place: int, key: str, name: str) -> dict[str, Any]:
        sides = self.experiment.known.scores[:, place], self.unknown[name].scores[:, place]
        return {
            "auroc": ranking.auroc(*sides),
            "auroc_interval": list(metrics.auroc_interval(*sides)),
            "probe_auroc": self.probe(key, name),
            # As ordinary as the more ordinary half of the known inputs.
            "forgotten": float(np.mean(sides[1] <= np.median(sides[0]))),
        }

    def _classifying(self, place: int, key: str) -> dict[str, float | None]:
        experiment, labels = self.experiment, self.experiment.training.labels
        if labels is None or len(experiment.training.class_names) < 2:
            return {"accuracy": None, "uncertainty_spearman": None}
        scorer = experiment.ensemble.views[place].scorer
        encoding = experiment.validation.encodings[key]
        prediction = (
            scorer.predict_classes(encoding) if scorer.predicts_classes else self.predicted(key)
        )
        is_right = prediction.probabilities.argmax(axis=1) == labels[experiment.held]
        return {
            "accuracy": float(is_right.mean()),
            "uncertainty_spearman": spearman(prediction.aleatoric, prediction.epistemic),
        }
