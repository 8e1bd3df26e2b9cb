"""Which inputs are unlike the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oodit.arrays import Array
from oodit.components.view import ViewParts
from oodit.data.schema import Explanation
from oodit.errors import without_warnings
from oodit.pipeline.calibration import is_flagged
from oodit.pipeline.ensemble_fitter import EnsembleFitter
from oodit.pipeline.settings import Settings
from oodit.pipeline.training_set import TrainingSet
from oodit.scanning import tails
from oodit.scanning.folds import CrossFit, cross_fit, held_out_sets
from oodit.scanning.screening import beyond_gap, screen

#: Stands in the column `view` for a mistyped cell, which is this much evidence.
TYPING, _TYPING_EVIDENCE = "spelling", 50
_USUAL_SHARE = 0.05
_SCREEN_TRUST = 1.5
#: Real distances have a tail that is somewhat heavier than an exponential one.
_TAIL_SHAPE = 0.15
_MOST_EVIDENCE = 690


class Outliers(NamedTuple):
    cross: CrossFit
    scores: Array
    p_values: Array
    #: For each input, the place of the view with the most evidence.
    best_views: Array
    cutoff: float
    typing_errors: dict[int, Explanation]

    @property
    def is_flagged(self) -> Array:
        return is_flagged(self.p_values, self.cutoff)


def find_outliers(
    training: TrainingSet, views: Sequence[ViewParts], originals: Array, settings: Settings
) -> Outliers:
    batch, share, seed = training.batch, settings.contamination or _USUAL_SHARE, settings.seed
    with without_warnings():  # the first reading gave them
        typing_errors = training.schema.typing_errors(batch, training.source)
    is_mistyped = np.isin(np.arange(len(batch)), list(typing_errors))
    screening = screen(training, views, share, seed)
    # With classes, a small cluster that lies apart may be one of them.
    has_classes = len(training.class_names) > 1
    screens = [] if has_classes or settings.views is not None else screening.views
    fitter = EnsembleFitter([*views, *screens], training.schema, batch, training.labels, None, seed)
    sets = held_out_sets(training, originals, views, seed)
    cross = cross_fit(fitter, sets, ~screening.is_suspect & ~is_mistyped)
    trust = cross.trust * np.repeat([1, _SCREEN_TRUST], [len(views), len(screens)])

    is_usual = ~screening.is_far & ~is_mistyped
    is_usual = is_usual if is_usual.mean() > 0.1 else ~screening.is_far
    doubtful = min(2 * share, (1 + 2 * share) / 3)
    evidence = trust * np.column_stack(
        [tails.evidence(each, each[is_usual], doubtful, _TAIL_SHAPE) for each in cross.scores.T]
    )
    scores = np.sqrt(np.square(evidence).sum(axis=1) + is_mistyped * _TYPING_EVIDENCE**2)
    fused = tails.evidence(scores, scores[is_usual], doubtful, 0)
    p_values = np.exp(-np.minimum(fused, _MOST_EVIDENCE))
    is_apart = screening.is_far | beyond_gap(scores, 0, share)
    cutoff = max(tails.fdr_cutoff(p_values, settings.alpha), _apart_cutoff(p_values, is_apart))
    return Outliers(cross, scores, p_values, evidence.argmax(axis=1), cutoff, typing_errors)


def _apart_cutoff(p_values: Array, is_apart: Array) -> float:
    """The tail is cautious, so it can excuse a lone input that a gap parts from all the others.
    Such inputs are flagged if they head the ranking, and no sound input is expected so high."""
    first_other = p_values[~is_apart].min(initial=1 / len(p_values))
    return float(p_values[p_values < first_other].max(initial=0.0))
