"""Which inputs are copies of earlier ones."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from oodit.arrays import Array
from oodit.errors import without_warnings
from oodit.pipeline.training_set import TrainingSet


def find_originals(training: TrainingSet) -> Array:
    """For each input, the place of the first of its copies, which may be itself."""
    schema, batch = training.schema, training.batch
    places = np.arange(len(batch))
    pairs = [np.column_stack([places, training.originals]), schema.near_copies(batch)]
    with without_warnings():  # the first reading gave them
        prints = schema.fingerprints(training.source)
    if prints is not None:
        pairs.append(np.column_stack([places, _firsts(prints[batch.rows])]))
    ends = np.concatenate(pairs).T
    links = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(batch), len(batch)))
    return _firsts(connected_components(links, directed=False)[1])


def _firsts(values: Array) -> Array:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])
