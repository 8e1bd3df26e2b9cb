"""The fitted views of an audit, and what they make of each set of inputs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.auditing.diagnostics import PROBE_INPUTS
from oodit.auditing.shifts import shifted_batches
from oodit.components.view import ViewParts
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.previews import revisit
from oodit.data.source import Source
from oodit.data.training import load_all
from oodit.errors import InputError
from oodit.evaluation import metrics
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


@dataclass
class ScoredSet:
    """A set of inputs as the views see it."""

    batch: Batch
    encodings: dict[str, Encoding]
    #: (inputs, views)
    scores: Array
    source: Source
    #: Each input's position in the source, and its id.
    rows: Array
    ids: Array


class Experiment:
    """Fits each representation once. `known` are held-out inputs: the calibration data if given."""

    def __init__(self, training: TrainingSet, pairs: list[ViewParts], seed: int) -> None:
        if len(training.batch) < FEWEST_TRAINING:
            raise InputError(
                f"An audit needs at least {FEWEST_TRAINING} inputs, not {len(training.batch)}."
            )
        self.training, self.pairs, self.seed = training, pairs, seed
        self.fitting = EnsembleFitter(
            pairs, training.schema, training.batch, training.labels, training.groups, seed
        )
        count = len(training.batch)
        held, _, rest = splitting.split(
            count, training.groups, seed, min(count // 4, MOST_OF_A_SET), 0
        )
        self.held = self._sample(held, MOST_OF_A_SET)
        self.rows = self._sample(rest, MOST_TRAINING - len(self.held))
        self.ensemble, self.encodings = self.fitting.ensemble(self.rows)
        self.validation = self._see(
            training.batch.take(self.held),
            training.source,
            training.rows[self.held],
            training.ids[self.held],
        )
        given = training.calibration
        self.known = self.validation if given is None else self.read(given)
        if len(self.known.rows) < PROBE_INPUTS:
            raise InputError(
                f"An audit needs at least {PROBE_INPUTS} held-out known inputs, not "
                f"{len(self.known.rows)}. Give more calibration data, or more groups."
            )

    def _sample(self, rows: Array, most: int) -> Array:
        return splitting.sample_of(rows, most, self.seed)

    def _see(self, batch: Batch, source: Source, rows: Array, ids: Array) -> ScoredSet:
        encodings = self.ensemble.encode(batch)
        return ScoredSet(batch, encodings, self.ensemble.score(encodings), source, rows, ids)

    def read(self, source: Source) -> ScoredSet:
        schema = self.training.schema
        source = source.only(self._sample(np.arange(source.counted()), MOST_OF_A_SET))
        loaded = load_all(source, schema, self.training.builder.encode_frozen)
        rows = np.flatnonzero(loaded.readable)
        return self._see(loaded.batch, source, rows, loaded.ids[rows])

    def shift_aurocs(self) -> dict[str, Array]:
        """For each synthetic shift, each view's AUROC."""
        schema = self.training.schema
        costly = schema.kind == "images" and any(pair.representation.frozen for pair in self.pairs)
        rows = self._sample(self.known.rows, _SHIFTED_IF_FROZEN if costly else _SHIFTED)
        pieces = [prepared.batch for _, prepared in revisit(self.known.source, schema, rows)]
        originals = [piece.originals for piece in pieces]
        if originals[0] is not None:
            listed = isinstance(originals[0], list)
            joined = (
                [item for piece in originals for item in piece]
                if listed
                else np.concatenate(originals)
            )
        batch = replace(Batch.join(pieces), originals=None if originals[0] is None else joined)
        shifted, found = shifted_batches(schema, batch, self.seed), {}
        with runtime.progress("Trying synthetic shifts", len(shifted)) as advance:
            for name, moved in shifted.items():
                found[name] = _aurocs(
                    self.known.scores, self.ensemble.score(self.ensemble.encode(moved))
                )
                advance(1)
        return found

    def held_out_class_aurocs(self) -> tuple[list[Any], Array]:
        """Fit again without a third of the classes, and detect those. NaN for a view that cannot
        unlearn them."""
        labels, areas = self.training.labels, np.full(len(self.pairs), np.nan)
        able = [
            i for i, p in enumerate(self.pairs) if not p.representation.may_know_training_data()
        ]
        classes = (
            np.zeros(0) if labels is None else np.intersect1d(labels[self.rows], labels[self.held])
        )
        if labels is None or len(classes) < 3 or not able:
            return [], areas
        hidden = self._sample(classes, len(classes) // 3)
        runtime.say(f"Fitting again without {len(hidden)} of the classes, to try to detect those.")
        fitting = replace(self.fitting, pairs=[self.pairs[i] for i in able])
        ensemble = fitting.ensemble(self.rows[~np.isin(labels[self.rows], hidden)])[0]
        scores, unseen = fitting.scores(ensemble, self.held), np.isin(labels[self.held], hidden)
        areas[able] = _aurocs(scores[~unseen], scores[unseen])
        return [self.training.class_names[number] for number in hidden], areas

    def cross_fitted_scores(self, pairs: list[ViewParts]) -> tuple[Array, Array]:
        """The inputs studied, and each one's fused score under views fitted without it."""
        rows, groups = np.union1d(self.rows, self.held), self.training.groups
        fitting, scores = replace(self.fitting, pairs=pairs), np.empty((len(rows), len(pairs)))
        members = None if groups is None else groups[rows]
        folds = splitting.folds(len(rows), members, self.seed, len(rows), _FOLDS)
        with runtime.progress("Looking for strange training inputs", len(folds)) as advance:
            for fold in folds:
                ensemble: ViewEnsemble = fitting.ensemble(np.delete(rows, fold))[0]
                scores[fold] = fitting.scores(ensemble, rows[fold])
                advance(1)
        return rows, Fusion.fit(scores, np.ones(len(pairs))).apply(scores)


def _aurocs(known: Array, unknown: Array) -> Array:
    return np.array([metrics.auroc(*sides) for sides in zip(known.T, unknown.T, strict=True)])
