"""Which inputs are unlike the others, and why."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Reason, fdr_cutoff, is_flagged
from oodit.errors import without_warnings
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet
from oodit.jobs.scan import tails
from oodit.jobs.scan.folds import CrossFit, cross_fit
from oodit.jobs.scan.screening import beyond_gap, screen
from oodit.jobs.score.reasons import explain
from oodit.kinds.abilities import Explains, Slips
from oodit.kinds.loading import read_again
from oodit.methods.scorers.neighbours import MAX_REFERENCE
from oodit.methods.view import ViewParts, are_slow
from oodit.model.fusion import root_sum_of_squares

#: Stands in the column `view` for a mistyped cell, which is this much evidence.
TYPING, _TYPING_EVIDENCE = "spelling", 50
_USUAL_SHARE = 0.05
_SCREEN_TRUST = 1.5
#: Real distances have a tail that is somewhat heavier than an exponential one.
_TAIL_SHAPE = 0.15
_FOLDS, _SLOW_FOLDS, _LARGE_FOLDS = 5, 3, 2
_LINE_REFERENCE = 500


class Outliers(NamedTuple):
    cross: CrossFit
    scores: Array
    p_values: Array
    #: For each input, the place of the view with the most evidence.
    best_views: Array
    cutoff: float
    typing_errors: dict[int, Reason]

    @property
    def is_flagged(self) -> Array:
        return is_flagged(self.p_values, self.cutoff)


def views_for_a_line(training: TrainingSet) -> list[str] | None:
    """None unless just one column varies. Near neighbours then lie so close that every input which
    was set aside would stand out, so each is compared with a fifth of the others."""
    batch, values = training.batch, training.batch.values
    if training.builder.network is not None or batch.fields or batch.past is not None:
        return None
    if values.ndim != 2 or values.dtype.kind != "f":
        return None
    is_gap = np.isnan(values)
    varies = ~((values == values[0]) | (is_gap & is_gap[0])).all(axis=0)
    if varies.sum() != 1:
        return None
    k = min(len(values), _LINE_REFERENCE) // 5
    if training.labels is not None:  # a small class may lie apart
        k = min(k, np.unique(training.labels, return_counts=True)[1].min() // 2)
    views = [f"raw:knn(k={max(k, 3)},average=true,max_reference={_LINE_REFERENCE})"]
    return [*views, "quantiles:extremes"] if is_gap[:, varies].any() else views


def find_outliers(
    training: TrainingSet, views: Sequence[ViewParts], originals: Array, settings: Settings
) -> Outliers:
    batch, share = training.batch, settings.contamination or _USUAL_SHARE
    with without_warnings():  # the first reading gave them
        typing_errors = Slips.of(training.kind).typing_errors(batch, training.source)
    is_mistyped = np.isin(np.arange(len(batch)), list(typing_errors))
    screening = screen(training, views, share)
    # With classes, a small cluster that lies apart may be one of them.
    has_classes = len(training.class_names) > 1
    screens = [] if has_classes or settings.views is not None else screening.views
    is_large = len(batch) > 2 * MAX_REFERENCE  # half of it fills a reference
    count = _SLOW_FOLDS if are_slow(views) else _LARGE_FOLDS if is_large else _FOLDS
    sets = training.splitter.folds(count, originals)
    cross = cross_fit(training, [*views, *screens], sets, ~screening.is_suspect & ~is_mistyped)
    trust = cross.trust * np.repeat([1, _SCREEN_TRUST], [len(views), len(screens)])

    is_usual = ~screening.is_far & ~is_mistyped
    is_usual = is_usual if is_usual.mean() > 0.1 else ~screening.is_far
    doubtful = min(2 * share, (1 + 2 * share) / 3)
    evidence = trust * np.column_stack(
        [tails.evidence(each, each[is_usual], doubtful, _TAIL_SHAPE) for each in cross.scores.T]
    )
    scores = root_sum_of_squares(np.column_stack([evidence, is_mistyped * _TYPING_EVIDENCE]))
    p_values = tails.p_values(scores, is_usual, doubtful, share)
    is_apart = screening.is_far | beyond_gap(scores, 0, share)
    by_fdr = fdr_cutoff(*np.unique(p_values, return_counts=True), settings.alpha)
    cutoff = max(by_fdr, _apart_cutoff(p_values, is_apart))
    return Outliers(cross, scores, p_values, evidence.argmax(axis=1), cutoff, typing_errors)


def _apart_cutoff(p_values: Array, is_apart: Array) -> float:
    """The tail is cautious, so it can excuse a lone input that a gap parts from all the others.
    Such inputs are flagged if they head the ranking, and no sound input is expected so high."""
    first_other = p_values[~is_apart].min(initial=1 / len(p_values))
    return float(p_values[p_values < first_other].max(initial=0.0))


def explain_outliers(training: TrainingSet, outliers: Outliers) -> dict[int, Reason]:
    """By place. Only these inputs are read again."""
    batch, is_flagged = training.batch, outliers.is_flagged
    found = {p: r._replace(view=TYPING) for p, r in outliers.typing_errors.items() if is_flagged[p]}
    wanted = np.setdiff1d(np.flatnonzero(is_flagged), list(found))
    if not len(wanted):
        return found
    explainer = Explains.of(training.kind).fit_explainer(batch.values[~is_flagged])
    for rows, again in read_again(training.source, training.kind, batch.rows[wanted]):
        places = np.searchsorted(batch.rows, rows)
        for fold in outliers.cross.folds:
            here = np.flatnonzero(np.isin(places, fold.held))
            if not len(here):
                continue
            views = outliers.best_views[places[here]]
            part = replace(again.take(here), encodings=batch.take(places[here]).encodings)
            reasons = explain(training.kind, fold.ensemble, explainer, part, views)
            found |= zip(places[here].tolist(), reasons, strict=True)
    return found
