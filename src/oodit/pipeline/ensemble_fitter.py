"""Fitting the views, their fusion and the calibration, each on inputs that the next never sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.components.scorers.reference import MAX_REFERENCE
from oodit.components.view import ViewParts
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.schema import Schema
from oodit.errors import InputError
from oodit.pipeline import splitting
from oodit.pipeline.calibration import Calibration, inputs_needed
from oodit.pipeline.ensemble import ViewEnsemble
from oodit.pipeline.fusion import Fusion

METHODS = ("auto", "split", "cross")
_ENOUGH_FOR_FUSION = 1000


class FitResult(NamedTuple):
    ensemble: ViewEnsemble
    fusion: Fusion
    #: None if calibration data is to come.
    calibration: Calibration | None
    #: The rows that the ensemble learnt from, and their encodings.
    rows: Array
    encodings: dict[str, Encoding]


@dataclass(frozen=True)
class EnsembleFitter:
    views: Sequence[ViewParts]
    schema: Schema
    batch: Batch
    labels: Array | None
    groups: Array | None
    seed: int

    def run(self, method: str, alpha: float, calibrate: bool) -> FitResult:
        if method not in METHODS:
            raise InputError(f"The calibration method must be one of {METHODS}, not {method!r}.")
        if method == "auto":
            # Past the neighbour scorers' bound, holding inputs out costs them nothing.
            slow = any(part.slow for view in self.views for part in view)
            method = "split" if slow or len(self.batch) > MAX_REFERENCE * 1.25 else "cross"
        needed = inputs_needed(alpha)
        if method == "split":
            return self._split(needed, calibrate)
        return self._cross(needed, calibrate)

    def fit_ensemble(self, rows: Array) -> tuple[ViewEnsemble, dict[str, Encoding]]:
        batch = self.batch if len(rows) == len(self.batch) else self.batch.take(rows)
        labels = None if self.labels is None else self.labels[rows]
        return ViewEnsemble.fit(self.views, self.schema, batch, labels, self.seed)

    def scores(self, ensemble: ViewEnsemble, rows: Array) -> Array:
        return ensemble.score(ensemble.encode(self.batch.take(rows)))

    def labelled_latents(self, fitted: FitResult, key: str) -> tuple[Array, Array]:
        """Latents under one representation, with their labels. A class that was held out whole is
        put back, so that it can be predicted."""
        assert self.labels is not None
        latent, labels = fitted.encodings[key].latent, self.labels[fitted.rows]
        absent = np.flatnonzero(~np.isin(self.labels, labels))
        if not len(absent):
            return latent, labels
        extra = fitted.ensemble.encode(self.batch.take(absent))[key].latent
        return np.concatenate([latent, extra]), np.concatenate([labels, self.labels[absent]])

    def _fusion(self, scores: Array) -> Fusion:
        return Fusion.fit(scores, np.array([view.scorer.trust for view in self.views], float))

    def _split(self, needed: int, calibrate: bool) -> FitResult:
        count, several = len(self.batch), len(self.views) > 1
        held, tuning, training = splitting.split(
            count,
            self.groups,
            self.seed,
            calibration=splitting.calibration_size(count, needed) if calibrate else 0,
            tuning=splitting.tuning_size(count) if several else 0,
        )
        ensemble, encodings = self.fit_ensemble(training)
        # With too few inputs to spare any, the training inputs set the scale. That is valid too.
        scale_rows = tuning if len(tuning) else training
        fusion = self._fusion(self.scores(ensemble, scale_rows) if several else np.zeros((0, 1)))
        scores = fusion.apply(self.scores(ensemble, held)) if calibrate else None
        calibration = None if scores is None else Calibration.fit(scores, "split")
        return FitResult(ensemble, fusion, calibration, training, encodings)

    def _cross(self, needed: int, calibrate: bool) -> FitResult:
        """Score each fold with views fitted without it, then fit the views on everything."""
        everything = np.arange(len(self.batch))
        if calibrate:
            held = self._held_out_scores(max(splitting.ENOUGH_SCORES, needed))
        elif len(self.views) > 1:
            held = self._held_out_scores(_ENOUGH_FOR_FUSION)
        else:
            held = [np.zeros((0, 1))]
        calibration = self._cross_calibration(held) if calibrate else None
        ensemble, encodings = self.fit_ensemble(everything)
        fusion = self._fusion(np.concatenate(held))
        return FitResult(ensemble, fusion, calibration, everything, encodings)

    def _held_out_scores(self, enough: int) -> list[Array]:
        """(inputs, views) for each fold."""
        everything = np.arange(len(self.batch))
        folds = splitting.folds(len(everything), self.groups, self.seed, enough)
        held = []
        with runtime.progress("Cross-fitting", len(folds)) as advance:
            for fold in folds:
                ensemble, _ = self.fit_ensemble(np.delete(everything, fold))
                held.append(self.scores(ensemble, fold))
                advance(1)
        return held

    def _cross_calibration(self, held: list[Array]) -> Calibration:
        """Each fold is fused on the scale that the other folds set."""
        fused = []
        for place, scores in enumerate(held):
            others = held[:place] + held[place + 1 :] or held
            fused.append(self._fusion(np.concatenate(others)).apply(scores))
        return Calibration.fit(np.concatenate(fused), "cross")
