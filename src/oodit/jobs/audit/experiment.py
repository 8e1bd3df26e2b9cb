"""The fitted views of an audit, and what they make of each set of inputs."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.core import Array, Batch, Encoding, Source, runtime
from oodit.errors import InputError, warn
from oodit.fitting.fitted_views import FittedViews
from oodit.fitting.training_set import TrainingSet
from oodit.jobs.scan.folds import cross_fit
from oodit.kinds.abilities import Networks, Shifts
from oodit.kinds.loading import load_all, read_again
from oodit.methods.view import ViewParts
from oodit.model.fusion import Fusion
from oodit.numerics import ranking, sampling

#: An audit takes a random sample of at most this many training inputs, and of each other set.
MOST_TRAINING, MOST_OF_A_SET = 10_000, 2000
FEWEST_TRAINING = 20
#: The fewest inputs on each side for a probe, which has a fold for each.
PROBE_INPUTS = 5
_SHIFTED, _SHIFTED_IF_FROZEN = 300, 64
#: Fewer than a calibration takes: these scores only rank.
_FOLDS, _SMALL_FOLDS = 4, 20
#: Convolutional networks take most of an audit's time, and only have to be ranked.
GRID_STEPS, _STEPS_WITHOUT_CLASSES = 300, 100


@dataclass
class ScoredSet:
    """A set of inputs as the views see it."""

    batch: Batch
    encodings: dict[str, Encoding]
    #: (inputs, views)
    scores: Array
    source: Source


class Experiment:
    """Fits each representation once. `known` are held-out inputs: the calibration data if given."""

    def __init__(
        self, training: TrainingSet, views: list[ViewParts], unknown: Mapping[str, Source]
    ) -> None:
        if len(training.batch) < FEWEST_TRAINING:
            raise InputError(
                f"An audit needs at least {FEWEST_TRAINING} inputs, not {len(training.batch)}."
            )
        self.training, self.views, self.seed = training, views, training.seed
        rest, held = training.splitter.holdout(min(len(training.batch) // 4, MOST_OF_A_SET))
        self.held = self._sample(held, MOST_OF_A_SET)
        self.rows = self._sample(rest, MOST_TRAINING - len(self.held))
        fitted = FittedViews.fit(training, views, self.rows)
        self.ensemble, self.encodings = fitted.ensemble, fitted.encodings
        self.validation = self._scored(training.batch.take(self.held), training.source)
        given = training.calibration
        self.known = self.validation if given is None else self._read(given)
        if len(self.known.batch) < PROBE_INPUTS:
            raise InputError(
                f"An audit needs at least {PROBE_INPUTS} held-out known inputs, not "
                f"{len(self.known.batch)}. Give more calibration data, or more groups."
            )
        self.unknown = {name: self._read(source) for name, source in unknown.items()}
        for scored in self.unknown.values():
            if len(scored.batch) < PROBE_INPUTS:
                warn(
                    f"{scored.source.title} has under {PROBE_INPUTS} inputs, too few for a probe. "
                    "It has no part in the diagnosis."
                )

    def _sample(self, rows: Array, most: int) -> Array:
        return sampling.sample_of(rows, most, self.seed)

    def _scored(self, batch: Batch, source: Source) -> ScoredSet:
        encodings = self.ensemble.encode(batch)
        return ScoredSet(batch, encodings, self.ensemble.score(encodings), source)

    def _read(self, source: Source) -> ScoredSet:
        source = source.only(self._sample(np.arange(source.counted()), MOST_OF_A_SET))
        batch = load_all(source, self.training.kind, self.training.builder.encode_frozen)
        return self._scored(batch, source)

    def shift_aurocs(self) -> dict[str, Array]:
        """For each synthetic shift, each view's AUROC."""
        kind = self.training.kind
        costly = Networks.of(kind).slow_to_embed and any(part.frozen for part, _ in self.views)
        rows = self._sample(self.known.batch.rows, _SHIFTED_IF_FROZEN if costly else _SHIFTED)
        originals = Batch.join([batch for _, batch in read_again(self.known.source, kind, rows)])
        shifted = Shifts.of(kind).shifted(originals, np.random.default_rng(self.seed))
        found = {}
        with runtime.progress("Trying synthetic shifts", len(shifted)) as advance:
            for name, moved in shifted.items():
                scores = self.ensemble.score(self.ensemble.encode(moved))
                found[name] = _aurocs(self.known.scores, scores)
                advance(1)
        return found

    def held_out_class_aurocs(self) -> tuple[list[Any], Array]:
        """Fit again without a third of the classes, and detect those. NaN for a view that cannot
        unlearn them."""
        labels = self.training.labels
        areas = np.full(len(self.views), np.nan)
        able = [at for at, (part, _) in enumerate(self.views) if not part.may_know_training_data()]
        if labels is None or not able:
            return [], areas
        classes = np.intersect1d(labels[self.rows], labels[self.held])
        if len(classes) < 3:
            return [], areas
        hidden = self._sample(classes, len(classes) // 3)
        runtime.say(f"Fitting again without {len(hidden)} of the classes, to try to detect those.")
        views = [_briefly_trained(self.views[place]) for place in able]
        rows = self.rows[~np.isin(labels[self.rows], hidden)]
        fitted = FittedViews.fit(self.training, views, rows)
        scores = fitted.ensemble.score(fitted.encode(self.held))
        unseen = np.isin(labels[self.held], hidden)
        areas[able] = _aurocs(scores[~unseen], scores[unseen])
        return [self.training.class_names[number] for number in hidden], areas

    def cross_fitted_scores(self, views: list[ViewParts]) -> tuple[Array, Array]:
        """The inputs studied, and each one's fused score under views fitted without it."""
        training, rows = self.training, np.union1d(self.rows, self.held)
        count = _FOLDS if len(rows) > 400 else _SMALL_FOLDS
        folds = training.splitter.folds(count, training.originals)
        sets = [held for fold in folds if len(held := np.intersect1d(fold, rows))]
        is_studied = np.isin(np.arange(len(training.batch)), rows)
        scores = cross_fit(training, views, sets, is_studied).scores[rows]
        return rows, Fusion.fit(scores, np.ones(len(views))).apply(scores)


def _briefly_trained(view: ViewParts) -> ViewParts:
    representation = copy.copy(view.representation)
    representation.train_briefly(_STEPS_WITHOUT_CLASSES)
    return view._replace(representation=representation)


def _aurocs(known: Array, unknown: Array) -> Array:
    return np.array([ranking.auroc(*sides) for sides in zip(known.T, unknown.T, strict=True)])
