"""Faults of a sensor, made on purpose for an audit."""

import numpy as np
from numpy.random import Generator

from oodit.core import Batch, Past
from oodit.core.past import SIGNAL, WARM_UP
from oodit.numerics.series.following import Follower


def shifted_series(past: Past, follower: Follower, random: Generator) -> dict[str, Batch]:
    """Each in one channel, and up to the row itself."""
    found, channels = {}, follower.baseline.channels
    for name, length, size in (("a spike", 1, 4), ("a step", WARM_UP, 2), ("stuck", WARM_UP, 0)):
        own = past.separated()
        history = own.history
        signals = history.tracked[:, SIGNAL]
        chosen = random.integers(len(channels.places), size=len(own))
        rows = own.history.earlier(np.arange(length), own.rows[:, None])
        places = chosen[:, None]
        shift = size * channels.spread[chosen, None] * random.choice([-1, 1], (len(own), 1))
        before, cells = signals[own.rows, chosen], history.values[own.rows]
        signals[rows, places] = signals[rows if size else rows[:, -1:], places] + shift
        # A view that knows no past reads the row's cells, and not its signals.
        change = signals[own.rows, chosen] - before
        for channel, place in enumerate(channels.places):
            at = (chosen == channel) & np.isfinite(change)
            cells[at, place] = follower.signals.cells_if(history, own.rows[at], channel, change[at])
        found[name] = Batch(cells, cells, past=own)
    return found
