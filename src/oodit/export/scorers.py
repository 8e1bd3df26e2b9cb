"""Converters for the scorers."""

import numpy as np

from oodit.core import Encoding
from oodit.export.converters import score_graph
from oodit.export.graphs.trees import forest_measures
from oodit.export.graphs.value import Traced
from oodit.methods.scorers import SCORERS
from oodit.methods.scorers.base import required
from oodit.methods.scorers.forest import ForestScorer
from oodit.methods.scorers.logits import Msp
from oodit.numerics.formulas import log_sum_exp

#: Their own `score` runs on a graph: see `numerics/formulas.py`.
_AS_THEY_ARE = (
    *("knn", "local-knn", "mahalanobis", "relative-mahalanobis", "range", "extremes"),
    *("reconstruction", "residual", "logistic", "max-logit", "energy", "gen"),
    *("react", "ash", "scale", "nnguide", "fdbd"),
)
for _name in _AS_THEY_ARE:
    score_graph.register(SCORERS[_name], SCORERS[_name].score)


@score_graph.register
def _msp(scorer: Msp, encoding: Encoding) -> Traced:
    """Its own method asks how many classes there are, which a graph's tensor cannot say."""
    ordered = np.sort(required(encoding.logits), axis=1)
    return log_sum_exp(ordered[:, :-1]) - ordered[:, -1]


@score_graph.register
def _forest(scorer: ForestScorer, encoding: Encoding) -> Traced:
    trees = scorer.forest.trees_
    return encoding.shared(trees, lambda: forest_measures(trees, encoding.latent))[scorer.measure]
