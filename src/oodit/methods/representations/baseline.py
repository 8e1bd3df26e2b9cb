"""What the representations of a row in time share, and the simplest of them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oodit.core import Array, Batch, Encoding, History, Kind, Past, fitted
from oodit.errors import InputError
from oodit.kinds.abilities import Blame, InTime
from oodit.methods.representations.base import Representation
from oodit.numerics.series.baseline import Baseline
from oodit.numerics.series.cycles import DAY, WEEK


def past_of(batch: Batch) -> Past:
    assert batch.past is not None, "`adopt` has checked"
    return batch.past


@dataclass(eq=False)
class TimeRepresentation(Representation):
    """A row's encoding depends on the rows before it, and never on later ones."""

    #: Whether it reads nothing but the columns of numbers that vary.
    needs_channels: ClassVar[bool] = True

    baseline: Baseline = fitted()

    def adopt(self, kind: Kind) -> None:
        if not isinstance(kind, InTime):
            raise InputError(
                f"{self.name} reads a row's past, so it needs --time COLUMN (time= in Python)."
            )
        self._channels = kind.time_channels()
        if self.needs_channels and not len(self._channels.places):
            raise InputError(f"{self.name} needs a column of numbers that vary. Use baseline.")

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        self.baseline = Baseline.fit(self._channels, past_of(batch))


_WHEN = {0: "", DAY: " for the time of day", WEEK: " for the time of the week"}


@dataclass(eq=False)
class FromBaseline(TimeRepresentation):
    """Each cell against the usual value for its series, and for the hour and the weekday.

    A channel that drifts has no usual value. A category, a gap or a word counts by how rare it is.
    """

    name = "baseline"
    needs_channels = False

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
