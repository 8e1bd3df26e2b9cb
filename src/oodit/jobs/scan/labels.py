"""Which labels are wrong, by classifiers that saw neither the input nor its copies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oodit.core import Array, Batch, Encoding, runtime
from oodit.jobs.scan.folds import Fold, first_latent, in_chunks
from oodit.jobs.scan.inputs import Inputs
from oodit.jobs.scan.label_noise import Votes, true_classes
from oodit.jobs.scan.label_spelling import misspelt_classes
from oodit.jobs.scan.outliers import Outliers
from oodit.methods.scorers.neighbours import MAX_REFERENCE, Knn, reference_rows
from oodit.model.classes import fit_class_predictor

_CANDIDATES, _NEIGHBOURS = 6, 20
_FLOOR = 1e-3
#: A class needs this many inputs before a label can be doubted for being unlike them.
_SMALLEST_CLASS = 5
_LONE_DOUBT = 0.5


class LabelCheck(NamedTuple):
    """One value for each input."""

    #: The chance that its label is wrong. NaN if it has none.
    wrong: Array
    #: The likeliest class other than its label.
    rival: Array
    #: (inputs, candidates): classes, and their chances whatever the label says.
    classes: Array
    probabilities: Array
    aleatoric: Array
    epistemic: Array
    #: (inputs, 2): the place of the nearest input that has its label, and its rival's; or -1.
    examples: Array


class _Opinions(NamedTuple):
    classes: Array
    logs: Array
    aleatoric: Array
    epistemic: Array
    #: For each candidate, the place of the nearest input with that label, or -1.
    examples: Array


def check_labels(inputs: Inputs, outliers: Outliers, originals: Array) -> LabelCheck | None:
    """None if there are not two classes to tell apart."""
    if (labels := inputs.labels) is None:
        return None
    batch, seed, folds = inputs.training.batch, inputs.training.seed, outliers.cross.folds
    is_sound = (labels >= 0) & ~outliers.is_flagged
    sizes = np.bincount(labels[is_sound & (originals == np.arange(len(labels)))], minlength=1)
    if np.sum(sizes >= _SMALLEST_CLASS) < 2:
        return None
    is_judged = is_sound & np.isin(labels, np.flatnonzero(sizes >= _SMALLEST_CLASS))
    learnt = labels.copy()
    with runtime.progress("Checking the labels", 2 * len(folds)) as advance:
        # The second round learns from the labels as the first corrected them.
        for _ in range(2):
            pieces = []
            for fold in folds:
                pieces.append(_opinions(batch, fold, labels, np.where(is_sound, learnt, -1), seed))
                advance(1)
            order = np.argsort(np.concatenate([fold.held for fold in folds]))
            found = _Opinions(*(np.concatenate(each)[order] for each in zip(*pieces, strict=True)))
            posterior, unaided = _weigh(found, is_judged, labels.max() + 1)
            best = 1 + posterior[:, 1:].argmax(axis=1)
            rival = found.classes[np.arange(len(labels)), best]
            learnt = np.where(is_judged & (posterior[:, 0] < 0.5), -1, labels)
    wrong = _with_conflicts(1 - posterior[:, 0], labels, originals)
    # Where nothing is known, a label is as likely to be wrong as any other.
    wrong[~is_judged] = wrong[is_judged].mean()
    wrong[labels < 0] = np.nan
    likeliest = found.classes[np.arange(len(labels)), unaided.argmax(1)]
    rival = np.where(labels < 0, likeliest, rival)
    # A class of one or two that lies inside another is suspect, though it may be a rare kind.
    is_lone = is_sound & ~is_judged
    wrong[is_lone] = np.maximum(wrong, _LONE_DOUBT * (1 - unaided[:, 0]))[is_lone]
    names, votes = inputs.training.class_names, np.where(outliers.is_flagged, -1, likeliest)
    for slip, meant in misspelt_classes(names, labels, votes).items():
        wrong[labels == slip], rival[labels == slip] = 1.0, meant
        best[labels == slip] = (found.classes[labels == slip] == meant).argmax(axis=1)
    examples = np.column_stack([found.examples[:, 0], found.examples[np.arange(len(best)), best]])
    return LabelCheck(
        wrong, rival, found.classes, unaided, found.aleatoric, found.epistemic, examples
    )


def _opinions(batch: Batch, fold: Fold, given: Array, learnt: Array, seed: int) -> _Opinions:
    """Of a forest or a linear head, and of the neighbours. `learnt` is -1 for inputs to skip."""
    rows = fold.learnt[learnt[fold.learnt] >= 0]
    rows = rows if len(rows) > 1 else np.flatnonzero(learnt >= 0)
    rows = rows[reference_rows(len(rows), learnt[rows], MAX_REFERENCE, seed)]
    latent, count = first_latent(fold, batch, rows), given.max() + 1
    is_embedding = fold.ensemble.representations[fold.ensemble.views[0].key].frozen
    predictor = fit_class_predictor(latent, learnt[rows], seed, is_embedding)
    metric = "centred-cosine" if latent.shape[1] > 64 else "euclidean"
    search = Knn(k=_NEIGHBOURS, metric=metric, whiten=metric == "euclidean")  # type: ignore[arg-type]
    search.fit(Encoding(latent), learnt[rows], seed)
    pieces = []
    for held in in_chunks(fold.held, batch):
        encoding = Encoding(first_latent(fold, batch, held))
        predicted = predictor.predict_classes(encoding.latent)
        near = rows[search.reference.nearest(encoding, _NEIGHBOURS)[1]]
        model = np.zeros((len(held), count))
        model[:, : predicted.probabilities.shape[1]] = predicted.probabilities
        votes = np.zeros_like(model)
        for rank, classes in enumerate(learnt[near].T):
            votes[np.arange(len(held)), classes] += 1 / (1 + rank)
        votes /= votes.sum(axis=1, keepdims=True)
        merit = model + votes
        labelled = np.flatnonzero(given[held] >= 0)
        merit[labelled, given[held][labelled]] = np.inf
        classes = np.argsort(-merit, axis=1, kind="stable")[:, :_CANDIDATES]
        logs = np.stack([np.take_along_axis(each, classes, 1) for each in (model, votes)], axis=2)
        matches = learnt[near][:, None] == classes[..., None]
        examples = np.where(matches.any(axis=2), np.take_along_axis(near, matches.argmax(2), 1), -1)
        pieces.append((classes, np.log(logs + _FLOOR), *predicted[1:], examples))
    return _Opinions(*map(np.concatenate, zip(*pieces, strict=True)))


def _weigh(found: _Opinions, is_judged: Array, count: int) -> tuple[Array, Array]:
    """Aleatoric doubt spreads the votes over the classes that overlap, so that it accuses none of
    them. Epistemic doubt means that the votes are guesses, and so it flattens them."""
    logs = found.logs / (1 + found.epistemic[:, None, None])
    unaided = np.exp(logs.mean(axis=2))
    unaided /= unaided.sum(axis=1, keepdims=True)
    posterior = unaided.copy()
    posterior[is_judged], unaided[is_judged] = true_classes(
        Votes(found.classes[is_judged], logs[is_judged]), count
    )
    return posterior, unaided


def _with_conflicts(wrong: Array, labels: Array, originals: Array) -> Array:
    """Copies have one true class, so at most one of their labels is right."""
    rows = np.flatnonzero((np.bincount(originals)[originals] > 1) & (labels >= 0))
    odds = (1 - wrong[rows] + 1e-6) / (wrong[rows] + 1e-6)
    copies = pd.DataFrame({"original": originals[rows], "label": labels[rows], "odds": odds})
    of_label = copies.groupby(["original", "label"]).odds
    share = of_label.transform("mean")
    total = (share / of_label.transform("size")).groupby(copies.original).transform("sum")
    wrong[rows] = 1 - share / (1 + total)
    return wrong
