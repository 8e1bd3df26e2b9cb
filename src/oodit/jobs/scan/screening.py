"""A first, rough look at the inputs, which decides what the views may learn from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oodit.core import Array
from oodit.fitting.contamination import highest_of_each_class, outside_far_classes, screening_views
from oodit.fitting.sampling import MOST_TRAINING
from oodit.fitting.training_set import TrainingSet
from oodit.jobs.scan.folds import in_chunks
from oodit.methods.scorers.neighbours import Knn
from oodit.methods.view import ViewParts
from oodit.model.ensemble import ViewEnsemble
from oodit.model.fusion import Fusion
from oodit.numerics.sampling import sample_of

_REFERENCE, _SMALL_REFERENCE = 1500, 200
#: A gap is a stretch of distances, this wide, that holds a tenth as many inputs as the next two do.
#: If all that lie beyond it counted, any tail that is heavy enough would have gaps all along it.
_GAP, _IN_GAP = 1.3, 0.1
#: The largest shares of junk that is scattered, and of junk that forms a cluster.
_MOST_SCATTERED, _LARGEST_CLUSTER = 0.45, 0.25
#: A large cluster is junk only if it is this many times as far off as two inputs usually are.
_FAR_CLUSTER = 3


class Screening(NamedTuple):
    #: They look past a small cluster, and so are of use in the scores too.
    views: list[ViewParts]
    #: For each input: whether it lies beyond a gap, and whether the views should do without it.
    is_far: Array
    is_suspect: Array


def screen(training: TrainingSet, views: Sequence[ViewParts], share: float) -> Screening:
    """`share` is that of the largest cluster that may be junk, however near it lies."""
    batch, labels, seed = training.batch, training.labels, training.seed
    k = max(3, round(share * min(len(batch), _REFERENCE)))
    screens = screening_views(
        training, views, Knn(k=k, metric="manhattan", average=True, max_reference=_REFERENCE)
    )
    # Not averaged, so that the near neighbours within a cluster have no say.
    past_cluster = Knn(k=k + 1, metric="manhattan", max_reference=_REFERENCE)
    half = min(len(batch), _SMALL_REFERENCE) // 2
    to_middle = Knn(k=half, metric="manhattan", max_reference=_SMALL_REFERENCE)
    everything = np.arange(len(batch))
    ensemble, _ = ViewEnsemble.fit(
        [*screens, *(screens[0]._replace(scorer=each) for each in (past_cluster, to_middle))],
        training.kind,
        batch.take(sample_of(everything, MOST_TRAINING, seed)),
        None,
        seed,
    )
    pieces = (ensemble.encode(batch.take(rows)) for rows in in_chunks(everything, batch))
    scores = np.concatenate([ensemble.score(piece) for piece in pieces])
    near, past, middle = scores[:, :-2], scores[:, -2], scores[:, -1]
    usual = float(np.median(middle))
    is_far = beyond_gap(near[:, 0], usual, _MOST_SCATTERED) | beyond_gap(past, usual, share)
    is_cluster = beyond_gap(middle, _FAR_CLUSTER * usual, _LARGEST_CLUSTER) & (usual > 0)
    is_far = outside_far_classes(is_far | is_cluster, labels)
    fused = Fusion.fit(near, np.ones(len(screens))).apply(near)
    is_suspect = is_far.copy()
    rest = None if labels is None else labels[~is_far]
    is_suspect[~is_far] = highest_of_each_class(fused[~is_far], rest, min(2 * share, 0.6))
    return Screening(screens, is_far, is_suspect)


def beyond_gap(distances: Array, least: float, most: float) -> Array:
    """The largest set of inputs, of at most the share `most`, that a gap parts from the others."""
    rising = np.sort(distances)
    places = np.arange(len(rising) - int(most * len(rising)), len(rising))
    edges = rising[places]
    in_gap = places - np.searchsorted(rising, edges / _GAP)
    beyond = np.searchsorted(rising, edges * _GAP**2, side="right") - places
    edges = edges[(in_gap <= _IN_GAP * beyond) & (edges > least)]
    return np.asarray(distances >= edges.min(initial=np.inf))
