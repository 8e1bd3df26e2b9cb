"""Anomalies in the training data: setting them aside, or else warning of them."""

import math
from collections.abc import Sequence

import numpy as np

from oodit.core import Array, Encoding
from oodit.core.cells import as_text
from oodit.errors import warn
from oodit.fitting.fitted_views import FittedViews
from oodit.fitting.training_set import TrainingSet
from oodit.kinds.abilities import Columns
from oodit.methods.representations.columns import Quantiles
from oodit.methods.scorers.extremes import Extremes
from oodit.methods.scorers.neighbours import Knn, NeighbourScorer
from oodit.methods.view import ViewParts
from oodit.model.fusion import Fusion
from oodit.numerics.far_rows import far_rows
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.sampling import sample_of

#: The screening is rough, and one anomaly left in hides its kind. So it errs on the safe side.
_MARGIN = 3
_REFERENCE = 1500
_MOST_SUSPECT = 0.6
#: A class may lose this many times its share, so that a rare one is not lost whole.
_CLASS_MARGIN = 2
#: A cluster has at least this many members, and at most this share of the inputs.
_FEWEST_IN_A_CLUSTER, _LARGEST_CLUSTER = 5, 0.05
_INPUTS_SEARCHED = 5000


def screening_views(
    training: TrainingSet, views: Sequence[ViewParts], scorer: Knn
) -> list[ViewParts]:
    """On the representations in which the views search for neighbours, if they are quick to fit."""
    quick = [view for view in views if view.representation.frozen or not view.representation.slow]
    # Among sizes of surprise, an input that surprises in nothing lies far from the others.
    quick = [view for view in quick if not isinstance(view.scorer, Extremes)]
    searched = [view for view in quick if isinstance(view.scorer, NeighbourScorer)] or quick
    parts = {view.representation.spec: view.representation for view in searched}
    if not parts:
        spec = training.kind.plain_representation(training.batch.values)
        parts[spec] = training.builder.representation(spec)
    return [ViewParts(part, scorer) for part in parts.values()]


def find_suspects(training: TrainingSet, views: Sequence[ViewParts], share: float) -> Array:
    """For each input, whether the views should be fitted without it."""
    # It looks past any cluster of that share of the inputs, whose members vouch for each other.
    k = max(3, math.ceil(share * min(len(training.batch), _REFERENCE)) + 1)
    scorer = Knn(k=k, metric="manhattan", max_reference=_REFERENCE)
    screens = screening_views(training, views, scorer)
    fitted = FittedViews.fit(training, screens, np.arange(len(training.batch)))
    each = fitted.ensemble.score(fitted.encodings)
    scores = Fusion.fit(each, np.ones(len(screens))).apply(each)
    return highest_of_each_class(scores, training.labels, min(_MARGIN * share, _MOST_SUSPECT))


def find_far_inputs(training: TrainingSet, views: Sequence[ViewParts]) -> Array | None:
    """Those that lie plainly apart, if a view ranks the input's columns. None if there are none."""
    parts, splitter = (view.representation for view in views), training.splitter
    ranks_columns = any(isinstance(part, Quantiles) and part.column is None for part in parts)
    if not ranks_columns or splitter.sequence() is not None:  # one event or group is many inputs
        return None
    numbers = np.delete(training.batch.cells, Columns.of(training.kind).category_columns(), axis=1)
    is_far = outside_far_classes(far_rows(numbers, training.seed), training.labels)
    if not is_far.any():
        return None
    warn(
        f"Setting aside {is_far.sum():,} of the {len(is_far):,} training inputs, which lie far "
        f"from all the others (such as {_first_ids(training, np.flatnonzero(is_far))}). Inputs "
        "like them will be flagged. If they are normal, pass --contamination 0 (contamination=0 "
        "in Python)."
    )
    return is_far


def outside_far_classes(is_far: Array, labels: Array | None) -> Array:
    """A class that lies apart is meant to."""
    if labels is None:
        return is_far
    return np.asarray(is_far & (np.bincount(labels, is_far) < np.bincount(labels) / 2)[labels])


def _first_ids(training: TrainingSet, places: Array) -> str:
    return ", ".join(as_text(id_) for id_ in training.batch.ids[places[:5]])


def highest_of_each_class(scores: Array, labels: Array | None, share: float) -> Array:
    """Whether each is among that share of the highest, without taking too much of any class."""
    is_high = _is_among_highest(scores, share)
    for label in () if labels is None else np.unique(labels[is_high]):
        most = min(_CLASS_MARGIN * share, _MOST_SUSPECT)
        is_high[labels == label] &= _is_among_highest(scores[labels == label], most)
    return is_high


def _is_among_highest(scores: Array, share: float) -> Array:
    """Equal inputs stay on one side."""
    return np.asarray(scores > np.quantile(scores, 1 - share, method="higher"))


def warn_of_far_cluster(fitted: FittedViews) -> None:
    training, rows, seed = fitted.training, fitted.rows, fitted.training.seed
    latent = fitted.encodings[fitted.ensemble.views[0].key].latent
    places = sample_of(np.arange(len(rows)), _INPUTS_SEARCHED, seed)
    members = rows[places[_far_cluster(latent[places], seed)]]
    if training.labels is not None and len(members):  # a class of their own is meant to be there
        sizes = np.bincount(training.labels[rows[places]], minlength=training.labels.max() + 1)
        labels = training.labels[members]
        members = members[2 * np.bincount(labels)[labels] < sizes[labels]]
    if len(members) >= max(_FEWEST_IN_A_CLUSTER, len(places) / 500):
        ids = _first_ids(training, members)
        warn(
            f"About {len(members) / len(places):.1%} of the training inputs form a small cluster, "
            f"far from the rest (such as {ids}). Inputs like them may count as known. If they are "
            "anomalies, remove them or pass --contamination (contamination= in Python)."
        )


def _far_cluster(latent: Array, seed: int) -> Array:
    """The places of inputs that are far from the bulk, and near to each other."""
    if len(latent) * _LARGEST_CLUSTER < _FEWEST_IN_A_CLUSTER:
        return np.zeros(0, np.int64)
    reference = min(len(latent), 300)
    scorer = Knn(k=round(2 * _LARGEST_CLUSTER * reference), max_reference=reference)
    encoding = Encoding(latent)
    scorer.fit(encoding, None, seed)
    order = np.argsort(scorer.score(encoding), kind="stable")
    bulk, outer = np.split(order, [int((1 - _LARGEST_CLUSTER) * len(order))])
    search = Neighbours(latent[bulk])
    spacing = np.quantile(search.nearest(latent[bulk[-200:]], 2)[0][:, 1], 0.9)
    radius = np.sqrt(latent[bulk].var(axis=0, dtype=np.float64).sum())
    to_bulk = search.nearest(latent[outer], 1)[0][:, 0]
    to_own = Neighbours(latent[outer]).nearest(latent[outer], 3)[0][:, -1]
    is_far = to_bulk > max(1.25 * radius, 1.5 * spacing)
    return np.sort(outer[is_far & (to_own < 0.8 * to_bulk) & (to_own < max(radius, spacing) * 1.5)])
