"""Views that were fitted without the inputs that they judge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Batch, runtime
from oodit.core.records import rows_per_chunk
from oodit.fitting.fitted_views import FittedViews
from oodit.fitting.sampling import MOST_TRAINING
from oodit.fitting.training_set import TrainingSet
from oodit.fitting.view_weights import ViewWeights
from oodit.methods.view import ViewParts
from oodit.model.ensemble import ViewEnsemble
from oodit.numerics import sampling


class Fold(NamedTuple):
    #: Places in the batch: of the inputs that it judges, and of those that it learnt from.
    held: Array
    learnt: Array
    ensemble: ViewEnsemble


class CrossFit(NamedTuple):
    folds: list[Fold]
    #: (inputs, views), and each view's weight.
    scores: Array
    trust: Array
    #: The place of each input's nearest in another fold, or -1 if no view searches for that.
    nearest: Array


def cross_fit(
    training: TrainingSet, views: Sequence[ViewParts], sets: Sequence[Array], is_trusted: Array
) -> CrossFit:
    """Only inputs that are trusted are learnt from, and only those of the `sets` are scored."""
    count = len(training.batch)
    scores, nearest = np.full((count, len(views)), np.nan), np.full(count, -1)
    folds: list[Fold] = []
    with runtime.progress("Judging each input by the others", sum(map(len, sets))) as advance:
        for held in sets:
            others = np.delete(np.arange(count), held)
            others = others[is_trusted[others]] if is_trusted[others].sum() > 1 else others
            learnt = sampling.sample_of(others, MOST_TRAINING, training.seed)
            fitted = FittedViews.fit(training, views, learnt)
            if not folds:
                trust = ViewWeights.fit(fitted).trust()
            folds.append(Fold(held, learnt, fitted.ensemble))
            reference = fitted.reference()
            for rows in in_chunks(held, training.batch):
                encodings = fitted.encode(rows)
                scores[rows] = fitted.ensemble.score(encodings)
                if reference is not None:
                    nearest[rows] = reference[fitted.ensemble.nearest(encodings)]
                advance(len(rows))
    return CrossFit(folds, scores, trust, nearest)


def in_chunks(rows: Array, batch: Batch) -> list[Array]:
    return np.array_split(rows, -(-len(rows) // rows_per_chunk(batch.values[0].size)))


def first_latent(fold: Fold, batch: Batch, rows: Array) -> Array:
    """Under the first view, which serves for classes."""
    key = fold.ensemble.views[0].key
    alone = ViewEnsemble(fold.ensemble.features, {key: fold.ensemble.representations[key]}, [])
    pieces = (alone.encode(batch.take(each))[key].latent for each in in_chunks(rows, batch))
    return np.concatenate(list(pieces))
