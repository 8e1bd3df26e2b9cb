"""Weighting the views whose trust is `auto`, with no unknown data.

Their scorers are fitted again without some of the classes, which then stand in for the unknown. A
view's weight is the best view's error over its own, where an error is 1 minus the AUROC. So a view
that cannot spot such a class counts for very little.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Encoding
from oodit.methods.view import ViewParts
from oodit.numerics.ranking import auroc

_ROUNDS = 3
_MOST_FITTED, _MOST_SCORED, _FEWEST_SCORED = 5000, 1500, 20
#: Added to every error. Below this, a lead says little about other unknowns.
_LEAST_ERROR = 0.03


@dataclass(frozen=True)
class ClassTrial:
    #: The training rows that were scored.
    rows: Array
    #: (rounds, rows): whether the row's class was left out.
    hidden: Array
    #: (rounds, rows, views)
    scores: Array

    @classmethod
    def run(
        cls,
        views: Sequence[ViewParts],
        encodings: dict[str, Encoding],
        rows: Array,
        labels: Array,
        seed: int,
    ) -> "ClassTrial | None":
        """`encodings` and `labels` are those of `rows`. None if there is too little to go by."""
        random = np.random.default_rng(seed)
        scored, rest = np.split(random.permutation(len(rows)), [min(len(rows) // 3, _MOST_SCORED)])
        rest = rest[:_MOST_FITTED]
        classes = random.permutation(np.intersect1d(labels[scored], labels[rest]))
        if len(classes) < _ROUNDS or len(scored) < _FEWEST_SCORED:
            return None
        left_out = [classes[start::_ROUNDS] for start in range(_ROUNDS)]
        scores = [
            _scores(views, encodings, labels, rest[~np.isin(labels[rest], hidden)], scored, seed)
            for hidden in left_out
        ]
        is_hidden = np.array([np.isin(labels[scored], hidden) for hidden in left_out])
        return cls(rows[scored], is_hidden, np.array(scores))

    def weights(self, without: Array) -> Array:
        """By the trial's rows apart from these."""
        used = ~np.isin(self.rows, without)
        areas = [
            [auroc(view[~hidden], view[hidden]) for view in scores.T]
            for hidden, scores in zip(self.hidden[:, used], self.scores[:, used], strict=True)
            if 0 < hidden.sum() < len(hidden)
        ]
        if not areas:
            return np.ones(self.scores.shape[2])
        errors: Array = 1 - np.mean(areas, axis=0) + _LEAST_ERROR
        return np.asarray(errors.min() / errors)


def _scores(
    views: Sequence[ViewParts],
    encodings: dict[str, Encoding],
    labels: Array,
    fitted: Array,
    scored: Array,
    seed: int,
) -> Array:
    keys = [view.representation.spec for view in views]
    training, held = (
        {key: encodings[key].take(rows) for key in set(keys)} for rows in (fitted, scored)
    )
    scorers = [copy.deepcopy(view.scorer) for view in views]
    for key, scorer in zip(keys, scorers, strict=True):
        scorer.fit(training[key], labels[fitted], seed)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.column_stack([s.score(held[key]) for key, s in zip(keys, scorers, strict=True)])
