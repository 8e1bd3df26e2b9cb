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


class Fitted(NamedTuple):
    ensemble: ViewEnsemble
    fusion: Fusion
    #: None if calibration data is to come.
    calibration: Calibration | None
    #: The rows that the ensemble learnt from, and their encodings.
    rows: Array
    encodings: dict[str, Encoding]


@dataclass(frozen=True)
class EnsembleFitter:
    pairs: Sequence[ViewParts]
    schema: Schema
    batch: Batch
    labels: Array | None
    groups: Array | None
    seed: int

    def run(self, method: str, alpha: float, calibrate: bool) -> Fitted:
        if method not in METHODS:
            raise InputError(f"The calibration method must be one of {METHODS}, not {method!r}.")
        if method == "auto":
            # Past the neighbour scorers' bound, holding inputs out costs them nothing.
            slow = any(part.slow for pair in self.pairs for part in pair)
            method = "split" if slow or len(self.batch) > MAX_REFERENCE * 1.25 else "cross"
        needed = inputs_needed(alpha)
        return (
            self._split(needed, calibrate) if method == "split" else self._cross(needed, calibrate)
        )

    def ensemble(self, rows: Array) -> tuple[ViewEnsemble, dict[str, Encoding]]:
        batch = self.batch if len(rows) == len(self.batch) else self.batch.take(rows)
        labels = None if self.labels is None else self.labels[rows]
        return ViewEnsemble.fit(self.pairs, self.schema, batch, labels, self.seed)

    def scores(self, ensemble: ViewEnsemble, rows: Array) -> Array:
        return ensemble.score(ensemble.encode(self.batch.take(rows)))

    def labelled_latents(self, fitted: Fitted, key: str) -> tuple[Array, Array]:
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
        return Fusion.fit(scores, np.array([pair.scorer.trust for pair in self.pairs], float))

    def _split(self, needed: int, calibrate: bool) -> Fitted:
        count, several = len(self.batch), len(self.pairs) > 1
        held, tuning, training = splitting.split(
            count,
            self.groups,
            self.seed,
            calibration=splitting.calibration_size(count, needed) if calibrate else 0,
            tuning=splitting.tuning_size(count) if several else 0,
        )
        ensemble, encodings = self.ensemble(training)
        # With too few inputs to spare any, the training inputs set the scale. That is valid too.
        scale_rows = tuning if len(tuning) else training
        fusion = self._fusion(self.scores(ensemble, scale_rows) if several else np.zeros((0, 1)))
        scores = fusion.apply(self.scores(ensemble, held)) if calibrate else None
        calibration = None if scores is None else Calibration.fit(scores, "split")
        return Fitted(ensemble, fusion, calibration, training, encodings)

    def _cross(self, needed: int, calibrate: bool) -> Fitted:
        """Score each fold with views fitted without it, then fit the views on everything."""
        everything = np.arange(len(self.batch))
        held = [np.zeros((0, len(self.pairs)))]
        if calibrate or len(self.pairs) > 1:
            enough = max(splitting.ENOUGH_SCORES, needed) if calibrate else 1000
            folds = splitting.folds(len(everything), self.groups, self.seed, enough)
            with runtime.progress("Cross-fitting", len(folds)) as advance:
                held = []
                for fold in folds:
                    held.append(self.scores(self.ensemble(np.delete(everything, fold))[0], fold))
                    advance(1)
        calibration = None
        if calibrate:
            others = (held[:i] + held[i + 1 :] or held for i in range(len(held)))
            fused = [
                self._fusion(np.concatenate(rest)).apply(scores)
                for scores, rest in zip(held, others, strict=True)
            ]
            calibration = Calibration.fit(np.concatenate(fused), "cross")
        ensemble, encodings = self.ensemble(everything)
        return Fitted(
            ensemble, self._fusion(np.concatenate(held)), calibration, everything, encodings
        )
