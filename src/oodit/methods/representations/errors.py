from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, Encoding, Past, fitted
from oodit.errors import counted
from oodit.kinds.abilities import Blame
from oodit.methods.representations.baseline import past_of
from oodit.methods.representations.forecast import LOOKS_BACK, Forecasting
from oodit.numerics.series.autoregression import reach_of
from oodit.numerics.series.trailing import weighted_mean

_WEIGHTS = (2 / 3) ** np.arange(8)


@dataclass(eq=False)
class RecentErrors(Forecasting):
    """How large each channel's last few forecast errors were, beside its largest known ones.

    Older errors fade, and are gone after 8 rows. So a channel that often jumps counts for little,
    and a short move in several calm ones adds up.
    """

    name = "errors"

    #: As (models, channels).
    reach: Array = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        super().fit(batch, labels, seed)
        past = past_of(batch)
        values = self.baseline.deviations(past.history)
        errors = [self.errors(past.history, values, model)[past.rows] for model in self.models]
        self.reach = np.array([*map(reach_of, errors)])

    def _errors(self, past: Past) -> Array:
        history, found = past.history, np.zeros(1)
        values, has_level = (
            self.baseline.deviations(history),
            self.baseline.has_level(history.series),
        )
        for model, reach, applies in zip(
            self.models, self.reach, (has_level, ~has_level), strict=True
        ):
            if applies.any():
                found = found + applies * self.errors(history, values, model) / reach
        return np.where(np.isnan(found), 0, found)

    def _latent(self, past: Past, errors: Array) -> Array:
        return np.sqrt(weighted_mean(past, np.square(errors), _WEIGHTS))

    def encode(self, batch: Batch) -> Encoding:
        past = past_of(batch)
        return Encoding(self._latent(past, self._errors(past)).astype(np.float32))

    def blame(self, batch: Batch) -> list[Blame]:
        past = past_of(batch).trimmed(LOOKS_BACK + len(_WEIGHTS))
        errors, forecasts = self._errors(past), self.forecasts(past)
        channels, lags = self._latent(past, errors).argmax(axis=1), np.arange(len(_WEIGHTS))
        recent = errors[past.history.earlier(lags, past.rows[:, None]), channels[:, None]]
        found = []
        for row, channel in enumerate(channels.tolist()):
            lag = int(np.abs(recent[row]).argmax())
            move = "a jump" if recent[row, lag] > 0 else "a drop"
            place = int(self.baseline.channels.places[channel])
            if lag:
                found.append(Blame(place, f"{move} {counted(lag, 'row')} before"))
            else:
                found.append(Blame(place, move, forecasts[row, channel]))
        return found
