"""The fitted views of an audit, and what they make of each set of inputs."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.auditing.diagnostics import PROBE_INPUTS
from oodit.components.view import ViewParts
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.loading import load_all, read_again
from oodit.data.source import Source
from oodit.errors import InputError
from oodit.numerics import ranking
from oodit.pipeline import splitting
from oodit.pipeline.ensemble import ViewEnsemble
from oodit.pipeline.ensemble_fitter import EnsembleFitter
from oodit.pipeline.fusion import Fusion
from oodit.pipeline.training_set import TrainingSet

#: An audit takes a random sample of at most this many training inputs, and of each other set.
MOST_TRAINING, MOST_OF_A_SET = 10_000, 2000
FEWEST_TRAINING = 20
_SHIFTED, _SHIFTED_IF_FROZEN = 300, 64
#: Fewer than a calibration takes: these scores only rank.
_FOLDS = 4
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

    def __init__(self, training: TrainingSet, views: list[ViewParts], seed: int) -> None:
        if len(training.batch) < FEWEST_TRAINING:
            raise InputError(
                f"An audit needs at least {FEWEST_TRAINING} inputs, not {len(training.batch)}."
            )
        self.training = training
        self.views = views
        self.seed = seed
        self.fitter = EnsembleFitter(
            views, training.schema, training.batch, training.labels, training.groups, seed
        )
        count = len(training.batch)
        held, _, rest = splitting.split(
            count, training.groups, seed, min(count // 4, MOST_OF_A_SET), 0
        )
        if training.batch.past is not None:
            rest, held = splitting.forward_blocks(training.batch.past, 2, 2 * count)[-1]
        self.held = self._sample(held, MOST_OF_A_SET)
        self.rows = self._sample(rest, MOST_TRAINING - len(self.held))
        self.ensemble, self.encodings = self.fitter.fit_ensemble(self.rows)
        self.validation = self._scored(training.batch.take(self.held), training.source)
        given = training.calibration
        self.known = self.validation if given is None else self.read(given)
        if len(self.known.batch) < PROBE_INPUTS:
            raise InputError(
                f"An audit needs at least {PROBE_INPUTS} held-out known inputs, not "
                f"{len(self.known.batch)}. Give more calibration data, or more groups."
            )

    def _sample(self, rows: Array, most: int) -> Array:
        return splitting.sample_of(rows, most, self.seed)

    def _scored(self, batch: Batch, source: Source) -> ScoredSet:
        encodings = self.ensemble.encode(batch)
        return ScoredSet(batch, encodings, self.ensemble.score(encodings), source)

    def read(self, source: Source) -> ScoredSet:
        source = source.only(self._sample(np.arange(source.counted()), MOST_OF_A_SET))
        batch = load_all(source, self.training.schema, self.training.builder.encode_frozen)
        return self._scored(batch, source)

    def shift_aurocs(self) -> dict[str, Array]:
        """For each synthetic shift, each view's AUROC."""
        schema = self.training.schema
        costly = schema.slow_to_embed and any(view.representation.frozen for view in self.views)
        rows = self._sample(self.known.batch.rows, _SHIFTED_IF_FROZEN if costly else _SHIFTED)
        originals = Batch.join([batch for _, batch in read_again(self.known.source, schema, rows)])
        shifted = schema.shifted(originals, np.random.default_rng(self.seed))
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
        able = [
            place
            for place, view in enumerate(self.views)
            if not view.representation.may_know_training_data()
        ]
        if labels is None or not able:
            return [], areas
        classes = np.intersect1d(labels[self.rows], labels[self.held])
        if len(classes) < 3:
            return [], areas
        hidden = self._sample(classes, len(classes) // 3)
        runtime.say(f"Fitting again without {len(hidden)} of the classes, to try to detect those.")
        fitter = replace(self.fitter, views=[_briefly_trained(self.views[i]) for i in able])
        ensemble = fitter.fit_ensemble(self.rows[~np.isin(labels[self.rows], hidden)])[0]
        scores = fitter.scores(ensemble, self.held)
        unseen = np.isin(labels[self.held], hidden)
        areas[able] = _aurocs(scores[~unseen], scores[unseen])
        return [self.training.class_names[number] for number in hidden], areas

    def cross_fitted_scores(self, views: list[ViewParts]) -> tuple[Array, Array]:
        """The inputs studied, and each one's fused score under views fitted without it."""
        rows = np.union1d(self.rows, self.held)
        groups = self.training.groups
        fitter = replace(self.fitter, views=views)
        scores = np.empty((len(rows), len(views)))
        members = None if groups is None else groups[rows]
        folds = splitting.folds(len(rows), members, self.seed, len(rows), _FOLDS)
        with runtime.progress("Looking for strange training inputs", len(folds)) as advance:
            for fold in folds:
                ensemble: ViewEnsemble = fitter.fit_ensemble(np.delete(rows, fold))[0]
                scores[fold] = fitter.scores(ensemble, rows[fold])
                advance(1)
        return rows, Fusion.fit(scores, np.ones(len(views))).apply(scores)


def _briefly_trained(view: ViewParts) -> ViewParts:
    representation = copy.copy(view.representation)
    representation.train_briefly(_STEPS_WITHOUT_CLASSES)
    return view._replace(representation=representation)


def _aurocs(known: Array, unknown: Array) -> Array:
    return np.array([ranking.auroc(*sides) for sides in zip(known.T, unknown.T, strict=True)])
