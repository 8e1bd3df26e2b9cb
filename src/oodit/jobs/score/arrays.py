"""One array for a whole source, where the result table would be more than is wanted."""

from operator import attrgetter

import numpy as np

from oodit.core import Array, Source, StreamState
from oodit.core.engine import current_engine
from oodit.errors import InputError
from oodit.jobs.running import in_sequence, pieces_of
from oodit.model.model import Model


def outlier_scores(model: Model, source: Source) -> Array:
    state = StreamState()
    sources = in_sequence(model, [source], state)
    pieces = pieces_of(model, sources, lambda _: attrgetter("scores"), current_engine(), state)
    return np.concatenate([np.zeros(0), *pieces])


def class_probabilities(model: Model, source: Source) -> Array:
    """(inputs, classes), with NaN for an unreadable input."""
    if not model.classes.names:
        raise InputError("The detector was fitted without labels, so it knows no classes.")
    pieces = [np.zeros((0, len(model.classes.names)))]
    for scored in model.stream(source):
        pieces.append(np.full((len(scored.scores), len(model.classes.names)), np.nan))
        if len(scored.batch) and (found := model.predict_classes(scored.encodings)):
            lacking = len(model.classes.names) - found.probabilities.shape[1]
            pieces[-1][scored.batch.rows] = np.pad(found.probabilities, [(0, 0), (0, lacking)])
    return np.concatenate(pieces)


def pixel_maps(model: Model, source: Source) -> list[Array]:
    """With an empty array for an unreadable input."""
    model.check_maps()
    found = []
    for scored in model.stream(source):
        chunk = [np.zeros((0, 0), np.float32)] * len(scored.scores)
        for row, heat_map in zip(scored.batch.rows, model.heat_maps(scored), strict=True):
            chunk[row] = heat_map.pixels()
        found += chunk
    return found
