"""Fitting the views, their fusion and the calibrator, each on inputs that the next never sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.calibration.forward import ForwardCalibrator
from oodit.core import Array, Batch, Encoding, Kind, Needs, Round, Splits, pick, runtime
from oodit.fitting.rare_classes import fit_offsets, rare_classes
from oodit.fitting.splitters import without
from oodit.fitting.view_weights import ClassTrial
from oodit.methods.view import ViewParts
from oodit.model.ensemble import ViewEnsemble
from oodit.model.fusion import Fusion
from oodit.model.maps import MapScale, map_levels, raw_maps

NO_CLASS = -1
_NO_ROWS = np.zeros(0, np.int64)


class HeldOut(NamedTuple):
    """What views made of inputs that they were fitted without."""

    rows: Array
    #: (inputs, views)
    scores: Array
    #: The class that each is nearest to. It is `NO_CLASS` where that is unknown or has no use.
    nearest: Array
    #: See `map_levels`.
    levels: Array

    @staticmethod
    def join(pieces: Sequence["HeldOut"]) -> "HeldOut":
        return HeldOut(*map(np.concatenate, zip(*pieces, strict=True)))


class FitResult(NamedTuple):
    ensemble: ViewEnsemble
    fusion: Fusion
    calibrator: FixedCalibrator
    #: The rows that the ensemble learnt from, and their encodings.
    rows: Array
    encodings: dict[str, Encoding]
    held: HeldOut
    map_scale: MapScale | None


@dataclass(frozen=True)
class CrossFitter:
    views: Sequence[ViewParts]
    kind: Kind
    batch: Batch
    labels: Array | None
    seed: int
    #: For each input, whether it may be an anomaly. Then it only calibrates, and a share of the
    #: calibration scores up to `contamination` may be dropped.
    is_suspect: Array | None = None
    contamination: float = 0.0

    @property
    def is_slow(self) -> bool:
        return any(part.slow for view in self.views for part in view)

    def needs(self, method: str, scores: int) -> Needs:
        return Needs(method, scores, self.is_slow, fuses=len(self.views) > 1)

    def run(self, splits: Splits, in_runs: bool = False) -> FitResult:
        """`in_runs` is the splitter's."""
        rounds = [] if splits.tuning is not None else self._rounds(splits.rounds)
        learnt = self._trusted(splits.learnt)
        ensemble, encodings = self.fit_ensemble(learnt)
        trial = None if in_runs else self.class_trial(learnt, encodings)
        if splits.tuning is not None:
            # With too few inputs to spare any, the training inputs set the scale, which is valid.
            has_own = len(splits.tuning) or len(self.views) == 1
            tuning = self.held_out(ensemble, splits.tuning if has_own else learnt)
            rounds = [self.held_out(ensemble, each.held) for each in splits.rounds]
        held = HeldOut.join(rounds or [self.held_out(ensemble, _NO_ROWS)])
        fusion = self._fusion(held if splits.tuning is None else tuning, self.trust(trial), in_runs)
        if splits.tuning is not None or in_runs:
            blocks = [fusion.apply(each.scores, each.nearest) for each in rounds]
        else:
            blocks = [self._fused_by_the_others(each, rounds, trial) for each in rounds]
        calibrator = FixedCalibrator.fit([np.zeros(1)], "given")  # until calibration data comes
        if len(held.rows):
            calibrator = (ForwardCalibrator if in_runs else FixedCalibrator).fit(
                blocks, splits.method, pick(self.labels, held.rows), self.contamination
            )
            calibrator.grouped = splits.grouped
        map_scale = MapScale.fit(self._trusted_of(held).levels)
        return FitResult(ensemble, fusion, calibrator, learnt, encodings, held, map_scale)

    def _rounds(self, rounds: list[Round]) -> list[HeldOut]:
        found = []
        with runtime.progress("Scoring held-out inputs", len(rounds)) as advance:
            for learnt, held in rounds:
                found.append(self.held_out(self.fit_ensemble(self._trusted(learnt))[0], held))
                advance(1)
        return found

    def _fused_by_the_others(
        self, fold: HeldOut, folds: list[HeldOut], trial: ClassTrial | None
    ) -> Array:
        others = [other for other in folds if other is not fold]
        fusion = self._fusion(HeldOut.join(others or folds), self.trust(trial, fold.rows))
        return fusion.apply(fold.scores, fold.nearest)

    def _fusion(self, held: HeldOut, trust: Array, in_runs: bool = False) -> Fusion:
        held = self._trusted_of(held)
        fusion = Fusion.fit(held.scores, trust, in_runs)
        if self.labels is not None and self._has_rare_class:
            fusion.class_offsets = fit_offsets(fusion.apply(held.scores), held.nearest, self.labels)
        return fusion

    def _trusted(self, rows: Array) -> Array:
        return without(rows, self.is_suspect)

    def _trusted_of(self, held: HeldOut) -> HeldOut:
        kept = np.isin(held.rows, self._trusted(held.rows))
        return HeldOut(*(values[kept] for values in held))

    def held_out(self, ensemble: ViewEnsemble, rows: Array) -> HeldOut:
        if not len(rows):
            return HeldOut(rows, np.zeros((0, len(self.views))), rows, map_levels(None, 0))
        batch = self.batch.take(rows)
        encodings = ensemble.encode(batch)
        levels = map_levels(raw_maps(self.kind, ensemble, batch, encodings), len(rows))
        nearest = ensemble.nearest_classes(encodings) if self._has_rare_class else None
        if nearest is None:
            nearest = np.full(len(rows), NO_CLASS)
        return HeldOut(rows, ensemble.score(encodings), nearest, levels)

    def fit_ensemble(self, rows: Array) -> tuple[ViewEnsemble, dict[str, Encoding]]:
        batch = self.batch if len(rows) == len(self.batch) else self.batch.take(rows)
        labels = None if self.labels is None else self.labels[rows]
        return ViewEnsemble.fit(self.views, self.kind, batch, labels, self.seed)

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

    @cached_property
    def _has_rare_class(self) -> bool:
        return self.labels is not None and len(rare_classes(self.labels)) > 0

    def class_trial(self, rows: Array, encodings: dict[str, Encoding]) -> ClassTrial | None:
        """`encodings` are those of the `rows` that the views were fitted on."""
        tried = [view for view in self.views if view.scorer.trust is None]
        if len(tried) < 2 or self.labels is None:
            return None
        return ClassTrial.run(tried, encodings, rows, self.labels[rows], self.seed)

    def trust(self, trial: ClassTrial | None, left_out: Array = _NO_ROWS) -> Array:
        trust = np.array([view.scorer.trust or np.nan for view in self.views])
        trust[np.isnan(trust)] = 1 if trial is None else trial.weights(left_out)
        return trust
