"""Faults of a sensor, made on purpose for an audit."""

import numpy as np
from numpy.random import Generator

from oodit.core import Batch, Past
from oodit.core.past import SIGNAL, WARM_UP
from oodit.numerics.series.channels import Channels


def shifted_series(past: Past, channels: Channels, random: Generator) -> dict[str, Batch]:
    """Each in one channel, and up to the row itself."""
    found = {}
    for name, length, size in (("a spike", 1, 4), ("a step", WARM_UP, 2), ("stuck", WARM_UP, 0)):
        own = past.separated()
        history = own.history
        signals = history.tracked[:, SIGNAL]
        chosen = random.integers(len(channels.places), size=len(own))
        rows = own.history.earlier(np.arange(length), own.rows[:, None])
        places = chosen[:, None]
        shift = size * channels.spread[chosen, None] * random.choice([-1, 1], (len(own), 1))
        signals[rows, places] = signals[rows if size else rows[:, -1:], places] + shift
        found[name] = Batch(history.values[own.rows], history.values[own.rows], past=own)
    return found
