"""From a channel's cells to a signal whose noise is even: a counter's rate, a root or a logarithm,
and without what recurs on certain days of the month."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from oodit.core import Array, History, Stateful
from oodit.core.past import MEMORY
from oodit.numerics.series import months
from oodit.numerics.series.cycles import DAY

#: As shares of the rises. A dip is a fall that does not look like a reset.
_MOST_RESETS, _MOST_DIPS, _FEWEST_RISES = 0.05, 0.002, 10
#: A transform must make the noise this much likelier: in all, and for each row.
_LEAST_GAIN, _LEAST_GAIN_EACH = 4, 0.01
#: Below this share of a channel's usual value, a transform is nearly a straight line.
_SOFTNESS = 0.05
#: The shape of a day is taken from each fortnight that shows it on so many days.
_FORTNIGHT, _FEWEST_DAYS = 14 * DAY, 7


def is_counter(steps: Array, after: Array) -> bool:
    """Whether values only rise, apart from a few resets. `after` is what each step gave."""
    rises, falls = np.sum(steps > 0), steps < 0
    resets = np.sum(after[falls] < -steps[falls])
    is_rising = (
        falls.sum() <= _MOST_RESETS * rises and falls.sum() - resets <= _MOST_DIPS * rises + resets
    )
    return bool(rises >= _FEWEST_RISES and is_rising and np.all(after >= 0))


@dataclass(eq=False)
class Signals(Stateful):
    #: The columns that are channels, and for each of those:
    places: Array
    counts: Array
    #: 1 for none, 0.5 for a root, or 0 for a logarithm.
    power: Array
    softness: Array
    #: As (series, hours of a month), or empty.
    monthly: list[Array]
    #: The usual time between two rows.
    step: float

    @classmethod
    def fit(cls, history: History, places: Array, series: int, step: float, dated: bool) -> Self:
        width = len(places)
        nothing = [np.zeros((0, 0))] * width
        signals = cls(places, np.zeros(width, bool), np.ones(width), np.ones(width), nothing, step)
        hours = history.local % DAY // step if dated else np.full(len(history.local), np.nan)
        for channel in range(width):
            values = signals._cells(history, channel)
            before, _ = _last_seen(history, values)
            seen = ~np.isnan(values - before)
            signals.counts[channel] = is_counter((values - before)[seen], values[seen])
            values = signals._rates(history, channel)
            usual = np.median(values[values > 0]) if np.any(values > 0) else 1.0
            signals.softness[channel] = softness = _SOFTNESS * usual
            # The noise of a count grows with its root, and a root sets a stall apart.
            most = 0.5 if signals.counts[channel] else 1.0
            signals.power[channel] = min(_power_for(history, values, softness, hours), most)
        if dated:
            signals.monthly = [months.fit(history, each, series) for each in signals.of(history).T]
        return signals

    def _cells(self, history: History, channel: int) -> Array:
        values = history.values[:, self.places[channel]].astype(float)
        values[np.isinf(values)] = np.nan
        return values

    def _rates(self, history: History, channel: int) -> Array:
        """A counter gives its rise in a usual step. After a reset it has counted from 0."""
        now = self._cells(history, channel)
        if not self.counts[channel]:
            return now
        before, waits = _last_seen(history, now)
        rise = np.where(now < before / 2, now, now - before)
        # A clock goes back in autumn, and a repeated row has no rate.
        steps = np.select([waits > 0, waits < 0], [waits / self.step, 1], np.nan)
        # The rounding of a difference grows with the count, and must not pass for noise.
        return np.asarray((rise / steps).clip(-1e38, 1e38).astype(np.float32), float)

    def of(self, history: History) -> Array:
        """(rows, channels), with NaN for whatever is no number."""
        values = np.empty((len(history.times), len(self.places)))
        for channel, table in enumerate(self.monthly):
            form = self.power[channel], self.softness[channel]
            values[:, channel] = _transformed(self._rates(history, channel), *form)
            if table.size:
                values[:, channel] -= table[history.series, months.hour_of_month(history.local)]
        return values

    def cells_if(self, history: History, rows: Array, channel: int, change: Array) -> Array:
        """What those rows would have held, had their signal been so much higher."""
        form = self.power[channel], self.softness[channel]
        rate = self._rates(history, channel)[rows]
        other = _restored(_transformed(rate, *form) + change, *form)
        if not self.counts[channel]:
            return other
        cells = self._cells(history, channel)
        waits = _last_seen(history, cells)[1][rows] / self.step
        return np.asarray(cells[rows] + (other - rate) * np.where(waits > 0, waits, 1))


def _last_seen(history: History, values: Array) -> tuple[Array, Array]:
    """The last number before each row in its series, even across a gap, and the time since."""
    rows = np.arange(len(values))
    last = np.maximum.accumulate(np.append(-1, np.where(np.isnan(values), -1, rows)))[:-1]
    is_there = last >= np.maximum(history.starts(), rows - MEMORY)
    return np.where(is_there, values[last], np.nan), history.times - history.times[last]


def _transformed(values: Array, power: float, softness: float) -> Array:
    if power == 1:
        return values
    size = np.abs(values) / softness
    return np.asarray(np.sign(values) * (np.sqrt(1 + size) - 1 if power else np.log1p(size)))


def _restored(values: Array, power: float, softness: float) -> Array:
    if power == 1:
        return values
    size = np.square(1 + np.abs(values)) - 1 if power else np.expm1(np.abs(values).clip(max=700))
    return np.asarray(np.sign(values) * size * softness)


def _power_for(history: History, values: Array, softness: float, hours: Array) -> float:
    """Of Box and Cox's (1964) powers, the one under which the noise is most alike at every level.

    The noise is a row's distance from the middle of its neighbours, less what is usual at that
    time of day. Each series has its own scale, so only the changes of level within one count.
    """
    rows = np.flatnonzero(history.depth >= 2)
    if len(rows) < 100 or np.any(values < 0):
        return 1.0
    level = (values[rows] + values[rows - 2]) / 2
    bends = pd.Series(values[rows - 1] - level)
    alike = bends.groupby([history.series[rows], hours[rows], history.local[rows] // _FORTNIGHT])
    daily = alike.transform("median").where(alike.transform("count") >= _FEWEST_DAYS, 0)
    noise = (bends - daily).abs().to_numpy()
    is_used = noise > 0
    if is_used.sum() < 100:
        return 1.0
    level, noise, series = level[is_used], noise[is_used], history.series[rows][is_used]

    def cost(power: float) -> float:
        slope = (1 + level / softness) ** (power - 1)
        sizes = pd.Series(noise * slope)
        usual = sizes.clip(upper=sizes.quantile(0.99)).groupby(series).transform("mean")
        return float(np.log(usual).mean() - np.log(slope).mean())

    power = min((0.5, 0.0), key=cost)
    is_better = cost(1) - cost(power) > max(_LEAST_GAIN / len(level), _LEAST_GAIN_EACH)
    return power if is_better else 1.0
