"""How much more a stretch of real inputs varies than a random draw of the same size."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Stateful

_FEWEST_STRETCHES, _SHORTEST_STRETCH, _STEP = 8, 8, 4
#: A few stretches understate how far the next one may stray.
_CAUTION = 1.5


class Order(NamedTuple):
    """Where each input stands in time, or among inputs that are sorted by their group."""

    #: From 0 to 1.
    places: Array
    #: How many inputs there were in all. These may be a sample.
    total: int
    in_time: bool

    def take(self, rows: Array) -> "Order":
        return self._replace(places=self.places[rows])


@dataclass(eq=False)
class Variation(Stateful):
    """The intraclass correlation of stretches of several lengths (Kish 1965)."""

    #: Rising.
    lengths: Array
    correlations: Array
    #: In time, a longer stretch strays no less. Groups average out.
    in_time: bool

    @classmethod
    def fit(cls, values: Array, order: Order | None) -> "Variation | None":
        """`values` are (inputs, quantities), and their variances are pooled."""
        if order is None or len(values) < _FEWEST_STRETCHES * _SHORTEST_STRETCH:
            return None
        centred = values[np.argsort(order.places, kind="stable")].astype(np.float32)
        centred -= centred.mean(axis=0, dtype=np.float64)
        variance = np.square(centred).sum(dtype=np.float64) / len(centred)
        if variance < 1e-12:
            return None
        lengths, correlations, stretches = [], [], _FEWEST_STRETCHES
        while (size := len(centred) // stretches) >= _SHORTEST_STRETCH:
            sums = centred[: size * stretches].reshape(stretches, size, -1).sum(axis=1)
            effect = np.square(sums).sum(dtype=np.float64) / (size * (stretches - 1) * variance)
            lengths.append(order.total / stretches)
            correlations.append(np.clip(_CAUTION * (effect - 1) / (size - 1), 0, 1))
            stretches *= _STEP
        return cls(np.array(lengths[::-1]), np.array(correlations[::-1]), order.in_time)

    def design_effect(self, count: float, averages_out: bool = False) -> float:
        """The variance of a mean over that many inputs, as a multiple of a random draw's."""
        if averages_out or not self.in_time:
            count = min(count, self.lengths[-1])
        count = max(count, 1)
        correlation = np.interp(np.log(count), np.log(self.lengths), self.correlations)
        # A stretch that is shorter than any measured one is more alike still.
        correlation *= np.sqrt(max(1, self.lengths[0] / count))
        return float(1 + (count - 1) * min(correlation, 1))


def design_effects(variation: Variation | None, known: float, new: float) -> tuple[float, float]:
    """Of that many known inputs, and of a batch of that many."""
    if variation is None:
        return 1.0, 1.0
    return variation.design_effect(known, averages_out=True), variation.design_effect(new)
