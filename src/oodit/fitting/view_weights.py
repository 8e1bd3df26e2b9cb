"""Weighting the views whose trust is `auto`, with no unknown data.

Their scorers are fitted again without some of the classes, which then stand in for the unknown. A
view's weight is the best view's error over its own, where an error is 1 minus the AUROC. So a view
that cannot spot such a class counts for very little.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oodit.core import Array
from oodit.fitting.fitted_views import FittedViews
from oodit.model.ensemble import FittedView, ViewEnsemble
from oodit.numerics.ranking import auroc

_ROUNDS = 3
_MOST_FITTED, _MOST_SCORED, _FEWEST_SCORED = 5000, 1500, 20
#: Added to every error. Below this, a lead says little about other unknowns.
_LEAST_ERROR = 0.03


@dataclass(frozen=True)
class ViewWeights:
    #: Each view's own trust, with NaN for `auto`.
    given: Array
    #: The training rows that were scored.
    rows: Array
    #: For each round: whether each row's class was left out, and its scores as (rows, views).
    rounds: Sequence[tuple[Array, Array]] = ()

    @classmethod
    def fit(cls, fitted: FittedViews) -> "ViewWeights":
        """It has no rounds if there is too little to go by."""
        rows, labels, seed = fitted.rows, fitted.labels, fitted.training.seed
        given = np.array([view.scorer.trust or np.nan for view in fitted.views])
        tried = [view for view in fitted.views if view.scorer.trust is None]
        if len(tried) < 2 or labels is None:
            return cls(given, rows[:0])
        random = np.random.default_rng(seed)
        scored, rest = np.split(random.permutation(len(rows)), [min(len(rows) // 3, _MOST_SCORED)])
        rest = rest[:_MOST_FITTED]
        classes = random.permutation(np.intersect1d(labels[scored], labels[rest]))
        if len(classes) < _ROUNDS or len(scored) < _FEWEST_SCORED:
            return cls(given, rows[:0])
        keys, rounds = {view.representation.spec for view in tried}, []
        for hidden in (classes[start::_ROUNDS] for start in range(_ROUNDS)):
            learnt = rest[~np.isin(labels[rest], hidden)]
            known, held = ({k: fitted.encodings[k].take(r) for k in keys} for r in (learnt, scored))
            views = [FittedView.fit(view, known, labels[learnt], seed) for view in tried]
            scores = ViewEnsemble(None, {}, views).score(held)
            rounds.append((np.isin(labels[scored], hidden), scores))
        return cls(given, rows[scored], rounds)

    def trust(self, without: ArrayLike = ()) -> Array:
        """One for each view, by the scored rows apart from these."""
        used, trust = ~np.isin(self.rows, without), self.given.copy()
        areas = [
            [auroc(view[used & ~is_hidden], view[used & is_hidden]) for view in scores.T]
            for is_hidden, scores in self.rounds
            if 0 < is_hidden[used].sum() < used.sum()
        ]
        errors = 1 - np.mean(areas, axis=0) + _LEAST_ERROR if areas else np.ones(1)
        trust[np.isnan(trust)] = errors.min() / errors
        return trust
