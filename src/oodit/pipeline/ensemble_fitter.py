"""Fitting the views, their fusion and the calibration, each on inputs that the next never sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.components.scorers.reference import MAX_REFERENCE
from oodit.components.view import ViewParts
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.schema import Schema
from oodit.data.source import pick
from oodit.numerics.series.past import Past
from oodit.pipeline import splitting
from oodit.pipeline.calibration import (
    Calibration,
    Method,
    anomalies_among,
    inputs_needed,
)
from oodit.pipeline.ensemble import ViewEnsemble
from oodit.pipeline.forward_test import ForwardTest
from oodit.pipeline.fusion import Fusion
from oodit.pipeline.maps import MapScale, map_levels, raw_maps
from oodit.pipeline.rare_classes import fit_offsets, rare_classes, rows_to_spare
from oodit.pipeline.view_weights import ClassTrial

NO_CLASS = -1
_NO_ROWS = np.zeros(0, np.int64)
_ENOUGH_FOR_FUSION = 1000
_BLOCKS, _ENOUGH_IN_TIME = 5, 20_000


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


class Scale(NamedTuple):
    """From the views' scores to one."""

    fusion: Fusion
    class_offsets: Array | None

    def apply(self, held: HeldOut) -> Array:
        fused = self.fusion.apply(held.scores)
        return fused if self.class_offsets is None else fused - self.class_offsets[held.nearest]


class FitResult(NamedTuple):
    ensemble: ViewEnsemble
    scale: Scale
    #: None if calibration data is to come.
    calibration: Calibration | None
    #: The rows that the ensemble learnt from, and their encodings.
    rows: Array
    encodings: dict[str, Encoding]
    held: HeldOut
    map_scale: MapScale | None
    forward: ForwardTest | None = None


@dataclass(frozen=True)
class EnsembleFitter:
    views: Sequence[ViewParts]
    schema: Schema
    batch: Batch
    labels: Array | None
    groups: Array | None
    seed: int
    #: For each input, whether it copies an earlier one in its group.
    is_copy: Array | None = None
    #: For each input, whether it was picked to join a sample, and so must not calibrate.
    is_extra: Array | None = None
    #: For each input, whether it may be an anomaly. Then it only calibrates, and a share of the
    #: calibration scores up to `contamination` may be dropped.
    is_suspect: Array | None = None
    contamination: float = 0.0

    def run(self, method: str, alpha: float, calibrate: bool) -> FitResult:
        slow = any(part.slow for view in self.views for part in view)
        needed = inputs_needed(alpha)
        if self.batch.past is not None:
            return self._forward(self.batch.past, 2 if slow else _BLOCKS, needed)
        if method == "auto":
            # Past the neighbour scorers' bound, holding inputs out costs them nothing.
            method = "split" if slow or len(self.batch) > MAX_REFERENCE * 1.25 else "cross"
        if method == "split":
            return self._split(needed, calibrate)
        return self._cross(needed, calibrate)

    def only(self, rows: Array) -> "EnsembleFitter":
        each = ("labels", "groups", "is_copy", "is_extra", "is_suspect")
        taken = {name: pick(getattr(self, name), rows) for name in each}
        return replace(self, batch=self.batch.take(rows), **taken)

    def fused_scores(self, fitted: FitResult, rows: Array) -> Array:
        return fitted.scale.apply(self._held_out(fitted.ensemble, rows))

    def fit_ensemble(self, rows: Array) -> tuple[ViewEnsemble, dict[str, Encoding]]:
        batch = self.batch if len(rows) == len(self.batch) else self.batch.take(rows)
        labels = None if self.labels is None else self.labels[rows]
        return ViewEnsemble.fit(self.views, self.schema, batch, labels, self.seed)

    def _trusted(self, rows: Array) -> Array:
        return _without(rows, self.is_suspect)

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

    def _held_out(self, ensemble: ViewEnsemble, rows: Array) -> HeldOut:
        if not len(rows):
            return HeldOut(rows, np.zeros((0, len(self.views))), rows, map_levels(None, 0))
        batch = self.batch.take(rows)
        encodings = ensemble.encode(batch)
        maps = raw_maps(ensemble, batch, encodings) if self.schema.has_maps else None
        nearest = ensemble.nearest_classes(encodings) if self._has_rare_class else None
        if nearest is None:
            nearest = np.full(len(rows), NO_CLASS)
        return HeldOut(rows, ensemble.score(encodings), nearest, map_levels(maps, len(rows)))

    def class_trial(self, rows: Array, encodings: dict[str, Encoding]) -> ClassTrial | None:
        """`encodings` are those of the `rows` that the views were fitted on."""
        tried = [view for view in self.views if view.scorer.trust is None]
        if len(tried) < 2 or self.labels is None:
            return None
        return ClassTrial.run(tried, encodings, rows, self.labels[rows], self.seed)

    def trust(self, trial: ClassTrial | None, without: Array = _NO_ROWS) -> Array:
        trust = np.array([view.scorer.trust or np.nan for view in self.views])
        trust[np.isnan(trust)] = 1 if trial is None else trial.weights(without)
        return trust

    def _scale(self, held: HeldOut, trust: Array) -> Scale:
        kept = np.isin(held.rows, self._trusted(held.rows))
        held = HeldOut(*(values[kept] for values in held))
        fusion = Fusion.fit(held.scores, trust, in_runs=self.batch.past is not None)
        if self.labels is None or not self._has_rare_class:
            return Scale(fusion, None)
        return Scale(fusion, fit_offsets(fusion.apply(held.scores), held.nearest, self.labels))

    def _map_scale(self, held: HeldOut) -> MapScale | None:
        return MapScale.fit(held.levels[np.isin(held.rows, self._trusted(held.rows))])

    def _calibration(self, scores: Array, rows: Array, method: Method) -> Calibration:
        trimmed = anomalies_among(scores, self.contamination)
        kept = np.sort(np.argsort(scores, kind="stable")[: len(scores) - trimmed])
        labels = None if self.labels is None else self.labels[rows[kept]]
        return replace(Calibration.fit(scores[kept], method, labels), trimmed=trimmed)

    def _split(self, needed: int, calibrate: bool) -> FitResult:
        count, several = len(self.batch), len(self.views) > 1
        held, tuning, training = splitting.split(
            count,
            self.groups,
            self.seed,
            calibration=splitting.calibration_size(count, needed) if calibrate else 0,
            tuning=splitting.tuning_size(count) if several else 0,
        )
        if len(tuning) and self.labels is not None and self.groups is None:
            spared = rows_to_spare(self.labels, tuning, training, self.seed)
            tuning, training = np.union1d(tuning, spared), np.setdiff1d(training, spared)
        if self.is_extra is not None and self.groups is None:
            training = np.union1d(training, held[self.is_extra[held]])
        held, training = _without(held, self.is_extra), self._trusted(training)
        ensemble, encodings = self.fit_ensemble(training)
        # With too few inputs to spare any, the training inputs set the scale. That is valid too.
        scale_rows = training if several and not len(tuning) else tuning
        trust = self.trust(self.class_trial(training, encodings))
        scale = self._scale(self._held_out(ensemble, scale_rows), trust)
        scored = self._held_out(ensemble, held)
        calibration = self._calibration(scale.apply(scored), held, "split") if calibrate else None
        map_scale = self._map_scale(scored)
        return FitResult(ensemble, scale, calibration, training, encodings, scored, map_scale)

    def _cross(self, needed: int, calibrate: bool) -> FitResult:
        """Score each fold with views fitted without it, then fit the views on everything."""
        everything = self._trusted(np.arange(len(self.batch)))
        folds = []
        if calibrate:
            folds = self._held_out_folds(max(splitting.ENOUGH_SCORES, needed))
        elif len(self.views) > 1:
            folds = self._held_out_folds(_ENOUGH_FOR_FUSION)
        ensemble, encodings = self.fit_ensemble(everything)
        trial = self.class_trial(everything, encodings)
        calibration = self._cross_calibration(folds, trial) if calibrate else None
        held = HeldOut.join(folds) if folds else self._held_out(ensemble, everything[:0])
        scale, map_scale = self._scale(held, self.trust(trial)), self._map_scale(held)
        return FitResult(ensemble, scale, calibration, everything, encodings, held, map_scale)

    def _forward(self, past: Past, count: int, needed: int) -> FitResult:
        """Score each block with views fitted on earlier rows, then fit the views on everything."""
        blocks = splitting.forward_blocks(past, count, max(_ENOUGH_IN_TIME, 2 * needed))
        held = []
        with runtime.progress("Calibrating forward in time", len(blocks)) as advance:
            for earlier, block in blocks:
                held.append(self._held_out(self.fit_ensemble(self._trusted(earlier))[0], block))
                advance(1)
        everything = self._trusted(np.arange(len(self.batch)))
        ensemble, encodings = self.fit_ensemble(everything)
        joined = HeldOut.join(held)
        scale = self._scale(joined, self.trust(None))
        calibration = self._calibration(scale.apply(joined), joined.rows, "forward")
        kept = [scores[scores <= calibration.bounds[-1]] for scores in map(scale.apply, held)]
        test = ForwardTest.of_blocks([scores for scores in kept if len(scores)])
        return FitResult(ensemble, scale, calibration, everything, encodings, joined, None, test)

    def _held_out_folds(self, enough: int) -> list[HeldOut]:
        everything = np.arange(len(self.batch))
        folds = splitting.folds(len(everything), self.groups, self.seed, enough)
        held = []
        with runtime.progress("Cross-fitting", len(folds)) as advance:
            for fold in folds:
                ensemble, _ = self.fit_ensemble(self._trusted(np.delete(everything, fold)))
                drawn = _without(_without(fold, self.is_extra), self.is_copy)
                held.append(self._held_out(ensemble, drawn))
                advance(1)
        return held

    def _cross_calibration(self, folds: list[HeldOut], trial: ClassTrial | None) -> Calibration:
        """Each fold is fused on the scale that the other folds set."""
        fused = []
        for fold in folds:
            others = [other for other in folds if other is not fold]
            scale = self._scale(HeldOut.join(others or folds), self.trust(trial, fold.rows))
            fused.append(scale.apply(fold))
        return self._calibration(np.concatenate(fused), HeldOut.join(folds).rows, "cross")


def _without(rows: Array, is_unwanted: Array | None) -> Array:
    """All the rows, if none would be left."""
    kept = rows if is_unwanted is None else rows[~is_unwanted[rows]]
    return kept if len(kept) else rows
