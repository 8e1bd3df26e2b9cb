from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, Encoding, History, Past, fitted
from oodit.core.past import NOISE, WARM_UP
from oodit.kinds.abilities import Blame
from oodit.methods.representations.baseline import TimeRepresentation, noise_growth, past_of
from oodit.numerics.series.autoregression import Autoregression, tame
from oodit.numerics.series.trailing import trailing_mean

#: Errors are averaged over each of the first numbers of rows, and movement over the second.
_ERROR_SPANS, _MOVEMENT_SPAN = (1, 8, 32), 32
_SPANS = np.array([*_ERROR_SPANS, _MOVEMENT_SPAN])
#: A long average is seen fewer times over, so its usual size is less sure.
_WEIGHTS = _SPANS**-0.25
#: Without a level, the noise of this many earlier rows is what is usual.
_RECENT = 120
_LEAST_MOVEMENT, _BOUND = 0.05, 4.0
#: How far back one forecast may look, if it has gaps to fill.
LOOKS_BACK = WARM_UP + 4


@dataclass(eq=False)
class Forecasting(TimeRepresentation):
    #: For where the level is evidence, and for where it is not.
    models: list[Autoregression] = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        super().fit(batch, labels, seed)
        past = past_of(batch)
        values = self.baseline.deviations(past.history)
        self.models = [Autoregression.fit(past, values, of_changes) for of_changes in (False, True)]

    def errors(self, history: History, values: Array, model: Autoregression) -> Array:
        """In units of the usual one."""
        errors = model.errors(history, values)
        errors /= model.error
        errors /= noise_growth(history)
        # The longer since the last row, the further a channel may have gone.
        waits = (history.times - history.times[history.earlier(1)]) / self.baseline.channels.step
        most = np.inf if model.of_changes else np.maximum(model.error**-2, 1)
        errors[waits > 1] /= np.sqrt(np.minimum(waits[waits > 1, None], most))
        return errors

    def forecasts(self, past: Past) -> Array:
        """Of the signals."""
        baseline, values = self.baseline, self.baseline.deviations(past.history)
        errors = [model.errors(past.history, values)[past.rows] for model in self.models]
        forecasts = values[past.rows] - np.where(baseline.has_level(past.series), *errors)
        usual = baseline.usual(past.series, past.local)
        return np.asarray(usual + forecasts * baseline.scale[past.series])


@dataclass(eq=False)
class Forecast(Forecasting):
    """What a short forecast of each channel missed, over the last 1, 8 and 32 rows.

    It shows spikes and shifts. How much the channel has moved shows noise and a stuck sensor.
    """

    name = "forecast"

    #: For each channel, the usual size of a step.
    movement: Array = fitted()
    #: In a mean, an error or a step counts as at most this many usual ones. A spike's flags then
    #: end with it.
    bound: float | None = fitted(older=None)
    #: Of the features, as (models, spans, channels).
    centre: Array = fitted()
    spread: Array = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        super().fit(batch, labels, seed)
        past = past_of(batch)
        values, self.bound = self.baseline.deviations(past.history), _BOUND
        steps = self._steps(past)[past.rows]
        movement = tame(steps).sum(axis=0) / np.maximum(np.isfinite(steps).sum(axis=0), 1)
        self.movement = np.where(movement > 0, movement, 1)
        self.centre, spread = np.zeros((2, len(self.models), len(_SPANS), values.shape[1]))
        for place, model in enumerate(self.models):
            for span, each in enumerate(map(tame, self._features(past, values, model))):
                self.centre[place, span] = each.mean(axis=0) * (span == len(_ERROR_SPANS))
                spread[place, span] = np.square(each - self.centre[place, span]).mean(axis=0) ** 0.5
        self.spread = np.maximum(spread, _SPANS[:, None] ** -0.5)  # that of independent errors

    def _steps(self, past: Past) -> Array:
        history = past.history
        values = self.baseline.channels.read(history)
        values /= self.baseline.scale.take(history.series, axis=0)
        steps = np.abs(values - history.filled(values).take(history.earlier(1), axis=0))
        steps[history.depth == 0] = np.nan
        return np.asarray(steps)

    def _features(self, past: Past, values: Array, model: Autoregression) -> list[Array]:
        """For each span, as (rows, channels)."""
        history, ones = past.history, np.ones(len(model.error))
        errors, bound = self.errors(history, values, model), self.bound or np.inf
        steps = self._steps(past) / self.movement / np.exp(history.of_channels(NOISE))
        steps, bounded = steps.clip(max=bound), errors.clip(-bound, bound)
        latest = errors.take(past.rows, axis=0)
        means = [np.where(np.isnan(latest), 0, latest)]
        means += [trailing_mean(past, bounded, span, 0 * ones) for span in _ERROR_SPANS[1:]]
        movement = trailing_mean(past, steps, _MOVEMENT_SPAN, ones)
        if model.of_changes:
            lately = np.maximum(trailing_mean(past, steps, _RECENT, ones, lag=8), 1)
            means = [means[0] / lately, means[1] / lately, 0 * means[2]]  # its slope wanders too
            movement = np.maximum(movement / lately, np.minimum(movement, 1))
        return [*means, np.log(movement + _LEAST_MOVEMENT)]

    def _latent(self, past: Past) -> Array:
        values = self.baseline.deviations(past.history)
        has_level = self.baseline.has_level(past.series)[:, None]

        def standard(place: int) -> Array:
            features = np.stack(self._features(past, values, self.models[place]), axis=1)
            features -= self.centre[place]
            features *= _WEIGHTS[:, None] / self.spread[place]
            return features

        if has_level.all():
            return standard(0)
        return np.where(has_level, standard(0), standard(1)) if has_level.any() else standard(1)

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(self._latent(past_of(batch)).reshape(len(batch), -1).astype(np.float32))

    def blame(self, batch: Batch) -> list[Blame]:
        past, baseline = past_of(batch), self.baseline
        has_level = baseline.has_level(past.series)
        past = past.trimmed(LOOKS_BACK + (_MOVEMENT_SPAN if has_level.all() else _RECENT + 8))
        latent, forecast = self._latent(past), self.forecasts(past)
        lasting = np.where(has_level, baseline.usual(past.series, past.local), np.nan)
        highest = np.abs(latent).reshape(len(batch), -1).argmax(axis=1)
        found = []
        for row, (span, channel) in enumerate(
            zip(*np.divmod(highest, latent.shape[2]), strict=True)
        ):
            is_up, lately = latent[row, span, channel] > 0, f"over the last {_SPANS[span]} rows"
            if span == 0:
                symptom, expected = "a jump" if is_up else "a drop", forecast[row, channel]
            elif span == len(_ERROR_SPANS):
                symptom, expected = f"{'restless' if is_up else 'too still'} {lately}", np.nan
            else:
                words = ("high", "low") if has_level[row, channel] else ("rising", "falling")
                symptom, expected = f"{words[not is_up]} {lately}", lasting[row, channel]
            found.append(Blame(int(baseline.channels.places[channel]), symptom, expected))
        return found
