"""Fitting the views, their fusion and the calibrator, each on inputs that the next never sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.calibration.few import FewCalibrator
from oodit.calibration.forward import ForwardCalibrator
from oodit.core import Array, Needs, Round, Splits, pick, runtime
from oodit.fitting.fitted_views import FittedViews
from oodit.fitting.rare_classes import fit_offsets, rare_classes
from oodit.fitting.splitters import without
from oodit.fitting.training_set import TrainingSet
from oodit.fitting.view_weights import ViewWeights
from oodit.methods.view import ViewParts, are_slow
from oodit.model.fusion import Fusion
from oodit.model.maps import MapScale, map_levels, raw_maps

NO_CLASS = -1
#: An earlier fit whose score is this many times the whole fit's had not seen the data's scale.
_OUT_OF_SCALE = 10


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
    fitted: FittedViews
    fusion: Fusion
    calibrator: FixedCalibrator
    held: HeldOut
    map_scale: MapScale | None


@dataclass(frozen=True)
class CrossFitter:
    training: TrainingSet
    views: Sequence[ViewParts]
    #: For each input, whether it may be an anomaly. Then it only calibrates, and a share of the
    #: calibration scores up to `contamination` may be dropped.
    is_suspect: Array | None = None
    contamination: float = 0.0
    #: Suspects may make up this share of the calibration inputs. Any further ones have no part.
    most_suspect: float = 1.0

    def needs(self, method: str, scores: int) -> Needs:
        return Needs(method, scores, are_slow(self.views), fuses=len(self.views) > 1)

    def run(self, splits: Splits) -> FitResult:
        in_runs, labels = self.training.splitter.in_runs, self.training.labels
        offered = sum(len(each.held) for each in splits.rounds)
        splits = splits._replace(rounds=self._without_surplus_suspects(splits.rounds))
        rounds = [] if splits.tuning is not None else self._rounds(splits.rounds)
        fitted = self._fit(splits.learnt)
        rounds = [self._in_scale(each, fitted) for each in rounds] if in_runs else rounds
        # Rows in time cannot be dealt at random, which a trial without some classes would do.
        weights = ViewWeights.fit(fitted._replace(labels=None) if in_runs else fitted)
        if splits.tuning is not None:
            # With too few inputs to spare any, the training inputs set the scale, which is valid.
            has_own = len(splits.tuning) or len(self.views) == 1
            tuning = self.held_out(fitted, splits.tuning if has_own else fitted.rows)
            rounds = [self.held_out(fitted, each.held) for each in splits.rounds]
        held = HeldOut.join(rounds or [self.held_out(fitted, fitted.rows[:0])])
        fusion = self._fusion(held if splits.tuning is None else tuning, weights.trust())
        if splits.tuning is not None or in_runs:
            blocks = [fusion.apply(each.scores, each.nearest) for each in rounds]
        else:
            blocks = [self._fused_by_the_others(each, rounds, weights) for each in rounds]
        calibrator = FixedCalibrator.fit([np.zeros(1)], "given")  # until calibration data comes
        if len(held.rows):
            calibrator = self._calibrator_for(np.concatenate(blocks)).fit(
                blocks, splits.method, pick(labels, held.rows), self.contamination
            )
            calibrator.grouped = splits.grouped
            if offered > len(held.rows):
                calibrator.trimmed, calibrator.contaminated = offered - len(held.rows), True
        return FitResult(fitted, fusion, calibrator, held, MapScale.fit(self._trusted(held).levels))

    def _calibrator_for(self, scores: Array) -> type[FixedCalibrator]:
        if self.training.splitter.in_runs:
            return ForwardCalibrator
        is_log_normal = len(self.views) == 1 and self.views[0].scorer.is_log_normal
        return FewCalibrator if is_log_normal and FewCalibrator.suits(scores) else FixedCalibrator

    def _without_surplus_suspects(self, rounds: list[Round]) -> list[Round]:
        if self.is_suspect is None or not rounds:
            return rounds
        offered = np.concatenate([each.held for each in rounds])
        surplus = offered[self.is_suspect[offered]][int(self.most_suspect * len(offered)) :]
        is_surplus = np.isin(np.arange(len(self.is_suspect)), surplus)
        return [Round(learnt, without(held, is_surplus)) for learnt, held in rounds]

    def _fit(self, rows: Array) -> FittedViews:
        return FittedViews.fit(self.training, self.views, without(rows, self.is_suspect))

    def _rounds(self, rounds: list[Round]) -> list[HeldOut]:
        found = []
        with runtime.progress("Scoring held-out inputs", len(rounds)) as advance:
            for learnt, held in rounds:
                found.append(self.held_out(self._fit(learnt), held))
                advance(1)
        return found

    def _in_scale(self, held: HeldOut, fitted: FittedViews) -> HeldOut:
        """Views of an idle start give ordinary work such scores that no fault could pass them.
        That block is then scored by views of all the other rows, the later ones too."""
        own = self.held_out(fitted, held.rows).scores.max(axis=0, initial=0)
        is_fair = np.array([not view.scorer.stores_examples for view in self.views])
        if not (held.scores > _OUT_OF_SCALE * own)[:, is_fair & (own > 0)].any():
            return held
        return self.held_out(self._fit(np.setdiff1d(fitted.rows, held.rows)), held.rows)

    def _fused_by_the_others(
        self, fold: HeldOut, folds: list[HeldOut], weights: ViewWeights
    ) -> Array:
        others = [other for other in folds if other is not fold]
        fusion = self._fusion(HeldOut.join(others or folds), weights.trust(without=fold.rows))
        return fusion.apply(fold.scores, fold.nearest)

    def _fusion(self, held: HeldOut, trust: Array) -> Fusion:
        held, labels = self._trusted(held), self.training.labels
        fusion = Fusion.fit(held.scores, trust, self.training.splitter.in_runs)
        if labels is not None and self._has_rare_class:
            fusion.class_offsets = fit_offsets(fusion.apply(held.scores), held.nearest, labels)
        return fusion

    def _trusted(self, held: HeldOut) -> HeldOut:
        kept = np.isin(held.rows, without(held.rows, self.is_suspect))
        return HeldOut(*(values[kept] for values in held))

    def held_out(self, fitted: FittedViews, rows: Array) -> HeldOut:
        if not len(rows):
            return HeldOut(rows, np.zeros((0, len(self.views))), rows, map_levels(None, 0))
        ensemble, batch = fitted.ensemble, self.training.batch.take(rows)
        encodings, nearest = ensemble.encode(batch), np.full(len(rows), NO_CLASS)
        levels = map_levels(raw_maps(self.training.kind, ensemble, batch, encodings), len(rows))
        if self._has_rare_class and ensemble.search is not None:
            nearest = ensemble.nearest_classes(encodings)
        return HeldOut(rows, ensemble.score(encodings), nearest, levels)

    @cached_property
    def _has_rare_class(self) -> bool:
        return self.training.labels is not None and len(rare_classes(self.training.labels)) > 0
