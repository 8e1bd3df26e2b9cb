"""Views that were fitted without the inputs that they judge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Batch, Encoding, runtime
from oodit.core.records import rows_per_chunk
from oodit.fitting.cross_fitter import CrossFitter
from oodit.fitting.sampling import MOST_TRAINING
from oodit.methods.scorers.neighbours import MAX_REFERENCE
from oodit.model.ensemble import ViewEnsemble
from oodit.numerics import sampling

_FOLDS, _SLOW_FOLDS, _LARGE_FOLDS = 5, 3, 2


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


def fold_count(fitter: CrossFitter) -> int:
    is_large = len(fitter.batch) > 2 * MAX_REFERENCE  # half of it fills a reference
    return _SLOW_FOLDS if fitter.is_slow else _LARGE_FOLDS if is_large else _FOLDS


def cross_fit(fitter: CrossFitter, sets: Sequence[Array], is_trusted: Array) -> CrossFit:
    """Only inputs that are trusted are learnt from."""
    count = len(fitter.batch)
    scores, nearest = np.empty((count, len(fitter.views))), np.full(count, -1)
    folds: list[Fold] = []
    with runtime.progress("Judging each input by the others", count) as advance:
        for held in sets:
            others = np.delete(np.arange(count), held)
            others = others[is_trusted[others]] if is_trusted[others].sum() > 1 else others
            learnt = sampling.sample_of(others, MOST_TRAINING, fitter.seed)
            ensemble, encodings = fitter.fit_ensemble(learnt)
            if not folds:
                trust = fitter.trust(fitter.class_trial(learnt, encodings))
            folds.append(Fold(held, learnt, ensemble))
            for rows in in_chunks(held, fitter.batch):
                encodings = ensemble.encode(fitter.batch.take(rows))
                scores[rows] = ensemble.score(encodings)
                nearest[rows] = _nearest(folds[-1], encodings, fitter)
                advance(len(rows))
    return CrossFit(folds, scores, trust, nearest)


def in_chunks(rows: Array, batch: Batch) -> list[Array]:
    return np.array_split(rows, -(-len(rows) // rows_per_chunk(batch.values[0].size)))


def _nearest(fold: Fold, encodings: dict[str, Encoding], fitter: CrossFitter) -> Array | int:
    if (search := fold.ensemble.first_search()) is None:
        return -1
    key, scorer = search
    labels = None if fitter.labels is None else fitter.labels[fold.learnt]
    reference = fold.learnt[scorer.kept_rows(len(fold.learnt), labels, fitter.seed)]
    return np.asarray(reference[scorer.nearest(encodings[key])])


def first_latent(fold: Fold, batch: Batch, rows: Array) -> Array:
    """Under the first view, which serves for classes."""
    key = fold.ensemble.views[0].key
    alone = ViewEnsemble(fold.ensemble.features, {key: fold.ensemble.representations[key]}, [])
    pieces = (alone.encode(batch.take(each))[key].latent for each in in_chunks(rows, batch))
    return np.concatenate(list(pieces))
