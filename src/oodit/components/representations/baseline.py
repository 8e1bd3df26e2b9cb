from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.representations.in_time import TimeRepresentation, past_of
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.schema import Blame
from oodit.numerics.series.cycles import DAY, WEEK
from oodit.numerics.series.past import History

_WHEN = {0: "", DAY: " for the time of day", WEEK: " for the time of the week"}


@dataclass(eq=False)
class FromBaseline(TimeRepresentation):
    """Each cell against the usual value for its series, and for the hour and the weekday.

    A channel that drifts has no usual value. A category, a gap or a word counts by how rare it is.
    """

    name = "baseline"

    def _latent(self, batch: Batch) -> Array:
        past, channels = past_of(batch), self.baseline.channels
        rows = History(*(array[past.rows] for array in past.history.arrays()))
        deviations = np.nan_to_num(self.baseline.deviations(rows))
        latent = channels.surprises(rows.values)
        latent[:, channels.places] += deviations * self.baseline.has_level(rows.series)
        return latent

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(self._latent(batch).astype(np.float32))

    def blame(self, batch: Batch) -> list[Blame]:
        past, channels, latent = past_of(batch), self.baseline.channels, self._latent(batch)
        usual, periods = np.full(latent.shape, np.nan), np.zeros(latent.shape[1])
        usual[:] = channels.constants
        usual[:, channels.places] = self.baseline.usual(past.series, past.times)
        periods[channels.places] = channels.cycles[:, 0]
        found = []
        for row, place in enumerate(np.abs(latent).argmax(axis=1).tolist()):
            if np.isfinite(batch.cells[row, place] + usual[row, place]):
                side = "high" if batch.cells[row, place] > usual[row, place] else "low"
                found.append(Blame(place, side + _WHEN[periods[place]], usual[row, place]))
            else:
                found.append(Blame(place, "rare or never seen in known rows"))
        return found
