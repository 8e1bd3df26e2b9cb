"""What the representations of a row in time share, and the simplest of them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oodit.core import Array, Batch, Encoding, History, Kind, Past, fitted
from oodit.core.past import LEVEL_RUN, NOISE, WARM_UP
from oodit.errors import InputError
from oodit.kinds.abilities import Blame, InTime
from oodit.methods.representations.base import Representation
from oodit.numerics.series.autoregression import reach_of
from oodit.numerics.series.baseline import Baseline
from oodit.numerics.series.cycles import DAY, WEEK
from oodit.numerics.series.following import departures_of


def past_of(batch: Batch) -> Past:
    assert batch.past is not None, "`adopt` has checked"
    return batch.past


def noise_growth(history: History) -> Array:
    """By how much a lasting rise of each channel's noise has widened what is usual."""
    return np.asarray(np.exp(np.maximum(history.of_channels(NOISE), 0)))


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

    A channel that drifts is held against its recent level, unless that has run away. A departure
    that lasts counts up to twice. A category, a gap or a word counts by how rare it is.
    """

    name = "baseline"
    needs_channels = False

    #: For each channel, how many times as far as plain noise it is known to stray.
    reach: Array | float = fitted(older=1.0)

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        super().fit(batch, labels, seed)
        self.reach = reach_of(self.baseline.deviations(past_of(batch).alone()))

    def _deviations(self, rows: History) -> Array:
        baseline = self.baseline
        if (has_level := baseline.has_level(rows.series)).all():
            return baseline.deviations(rows)
        recent = departures_of(rows) * baseline.is_seen[rows.series, None]
        return np.where(has_level, baseline.deviations(rows), recent)

    def _latent(self, batch: Batch) -> Array:
        rows, channels = past_of(batch).alone(), self.baseline.channels
        latent = channels.surprises(rows.values)
        deviations = np.nan_to_num(self._deviations(rows))
        lasting = np.minimum(rows.of_channels(LEVEL_RUN) / WARM_UP, 1)
        deviations *= 1 + lasting * self.baseline.has_level(rows.series)
        latent[:, channels.places] += deviations / self.reach / noise_growth(rows)
        return latent

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(self._latent(batch).astype(np.float32))

    def blame(self, batch: Batch) -> list[Blame]:
        rows, baseline, latent = past_of(batch).alone(), self.baseline, self._latent(batch)
        channels, periods = baseline.channels, np.zeros(latent.shape[1])
        given, usual = batch.cells.astype(float), np.tile(channels.constants, (len(latent), 1))
        given[:, channels.places] = signals = channels.read(rows)
        recent = signals - self._deviations(rows) * baseline.scale[rows.series]
        lasting = baseline.usual(rows.series, rows.local)
        usual[:, channels.places] = np.where(baseline.has_level(rows.series), lasting, recent)
        periods[channels.places] = channels.cycles[:, 0]
        found = []
        for row, place in enumerate(np.abs(latent).argmax(axis=1).tolist()):
            if np.isfinite(given[row, place] + usual[row, place]):
                side = "high" if given[row, place] > usual[row, place] else "low"
                when = _WHEN.get(periods[place], " for this point of its cycle")
                found.append(Blame(place, side + when, usual[row, place]))
            else:
                found.append(Blame(place, "rare or never seen in known rows"))
        return found
