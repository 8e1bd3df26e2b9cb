"""Following each channel's level, noise and daily cycle, so that a lasting change becomes usual.

All that it remembers is in the last rows of a series, as `History.tracked`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from oodit.core import Array, History, Past, Stateful
from oodit.core.past import (
    DEPARTURE,
    LEVEL,
    LEVEL_RUN,
    MEMORY,
    NOISE,
    NOISE_RUN,
    SEASON,
    SIGNAL,
    WANDER,
)
from oodit.numerics.compiled import kernel, summing_kernel
from oodit.numerics.series.baseline import Baseline
from oodit.numerics.series.channels import Channels
from oodit.numerics.series.cycles import DAY
from oodit.numerics.series.signals import Signals

#: A change becomes the baseline after a day's rows, within these bounds.
_SHORTEST_HOLD, _LONGEST_HOLD = 300, 512
#: Over so many rows the noise and a steady level are followed, and a level that drifts.
_STEADY_SPAN, _DRIFTING_SPAN = 2048, 32
#: The level is judged by a mean of the first number of rows, and the noise by the second.
_SHORT, _LONG = 8, 32
#: A new level or noise is that of so many rows.
_ADOPTED = 200
#: In standard deviations of such a mean.
_FAR = 3
#: A mild change is under this many standard deviations, or this factor in the noise.
_MILD = 3
#: In standard deviations: how far a drifting channel may go from where it was. That place follows
#: it over at most so many rows, and at twice the pace of any trend that the fit could have seen.
_FREE_WANDER, _WANDER_SPAN = 6, 256
#: How much of a day's departure is expected again on the next, if the days change as seasons do.
_SEASON_GAIN, _LEAST_LIKENESS = 0.3, 0.3
_LEAST_MOVEMENT = 0.05
#: The rows of `Follower.settings`.
_SPAN, _PULL, _LEVEL_FAR, _STEP, _LONGEST_STEP, _USUAL_NOISE, _NOISE_FAR, _GAIN = range(8)


@dataclass(eq=False)
class Follower(Stateful):
    signals: Signals
    baseline: Baseline
    #: (settings, channels), in each series' standard deviations.
    settings: Array
    hold: int

    @classmethod
    def fit(cls, signals: Signals, channels: Channels, past: Past, dated: bool) -> Self:
        baseline, history = Baseline.fit(channels, past), past.history
        values = pd.DataFrame(baseline.deviations(history)).clip(-30, 30)
        yesterday = _yesterday(history, channels.step if dated else np.nan)
        settings = [
            _settings(values[each], history, drifts, yesterday if period else None)
            for each, (drifts, period) in enumerate(
                zip(channels.drifts, channels.cycles[:, 0], strict=True)
            )
        ]
        hold = np.clip(DAY / channels.step if dated else np.inf, _SHORTEST_HOLD, _LONGEST_HOLD)
        return cls(signals, baseline, np.reshape(settings, (-1, _GAIN + 1)).T.copy(), int(hold))

    def after_load(self) -> None:
        if self.settings.shape != (_GAIN + 1, len(self.signals.places)):
            raise ValueError("a series' settings do not match its channels")

    def follow(self, history: History, rows: Array) -> None:
        """Fill in `history.tracked` for those rows, which rise."""
        baseline, signals = self.baseline, self.signals.of(history)
        scale = baseline.scale.take(history.series, axis=0)
        usual = baseline.usual(history.series, history.local)
        with np.errstate(over="ignore"):
            values = ((signals - usual) / scale).clip(-1e6, 1e6)
        step = baseline.channels.step if self.settings[_GAIN].any() else np.nan
        is_steady = baseline.has_level(history.series)
        places = history.starts(), history.depth, _yesterday(history, step)
        # Each channel's departures, and the steps between them, side by side so that sums are fast.
        departures = history.tracked[:, DEPARTURE].T.copy()
        steps = np.abs(np.diff(departures, prepend=np.nan))
        span = min(max(baseline.channels.length / 2, 1.0), float(_WANDER_SPAN))
        own = self.settings.T.copy(), (self.hold, self._mild_hold), span
        _follow(values, is_steady, rows, *places, *own, departures, steps, history.tracked)
        history.tracked[rows, SIGNAL] = (signals - history.tracked[:, SIGNAL] * scale)[rows]

    @property
    def _mild_hold(self) -> int:
        """For a change that leaves many rows in their known range, unless rows come fast."""
        return self.hold if self.hold == _LONGEST_HOLD else self.hold // 3


def departures_of(history: History) -> Array:
    """Each channel's from its recent level, or if that is more, beyond what drift explains."""
    near = history.of_channels(DEPARTURE)
    whole = near + history.of_channels(WANDER)
    beyond = whole - np.clip(whole, -_FREE_WANDER, _FREE_WANDER)
    return np.where(np.abs(beyond) > np.abs(near), beyond, near)


def _yesterday(history: History, step: float) -> Array:
    """The place of the row a day before each, or -1."""
    found, starts = np.full(len(history.times), -1), history.starts()
    if not DAY / MEMORY <= step <= DAY / 4:
        return found
    for rows in np.split(np.arange(len(found)), np.unique(starts)[1:]):
        local = np.maximum.accumulate(history.local[rows])
        places = np.searchsorted(local, local - DAY - step / 2)
        is_there = (local[places] < local - DAY + step / 2) & (rows - rows[places] <= MEMORY)
        found[rows] = np.where(is_there, rows[places], -1)
    return found


def _settings(
    values: pd.Series, history: History, drifts: bool, yesterday: Array | None
) -> list[float]:
    def size(each: pd.Series, least: float) -> float:
        tame = each.abs().clip(upper=3 * each.abs().quantile(0.98) + 0.1 * each.std())
        return float(np.fmax(np.sqrt(np.square(tame).mean()), least))

    span = _DRIFTING_SPAN if drifts else _STEADY_SPAN
    level = values.ewm(span=2 * span).mean().shift() if drifts else 0
    rest = (values - level).where((history.depth >= _LONG) | (not drifts))
    steps = values.diff().abs().where(history.depth > 0)
    step = float(np.nan_to_num(steps.mean())) or 1.0
    longest = float(np.fmax(steps.quantile(0.99) / step, 4))
    movement = (steps / step).clip(upper=longest).rolling(_LONG, _LONG // 2).mean()
    noise = np.log(movement + _LEAST_MOVEMENT)
    gain = 0.0
    if yesterday is not None and np.sum(yesterday >= 0) > 100:
        today = rest.fillna(0).to_numpy()
        today, before = today[yesterday >= 0], today[yesterday[yesterday >= 0]]
        gain = _SEASON_GAIN * (today @ before > _LEAST_LIKENESS * (today @ today))
    return [
        span,
        (6 if drifts else 2) * size(rest, 1e-3),
        _FAR * size(rest.rolling(_SHORT, 1).mean(), 1e-3),
        step,
        longest,
        float(np.nan_to_num(noise.mean())),
        _FAR * float(np.fmax(noise.std(), 0.15)),
        gain,
    ]


@kernel
def _follow(
    values: Array,
    is_steady: Array,
    rows: Array,
    starts: Array,
    depth: Array,
    yesterday: Array,
    settings: Array,
    holds: tuple[int, int],
    wander_span: float,
    departures: Array,
    steps: Array,
    tracked: Array,
) -> None:
    """As the signal, it leaves what is to be taken off it."""
    for row in rows:
        first = row - min(depth[row], _ADOPTED)
        for at in range(values.shape[1]):
            own, steady = settings[at], is_steady[row, at]
            level = level_run = noise = noise_run = season = wander = 0.0
            if row > starts[row]:
                level, level_run = tracked[row - 1, LEVEL, at], tracked[row - 1, LEVEL_RUN, at]
                noise, noise_run = tracked[row - 1, NOISE, at], tracked[row - 1, NOISE_RUN, at]
                wander = tracked[row - 1, WANDER, at]
            if own[_GAIN] and yesterday[row] >= 0:
                pull = _bounded(departures[at, yesterday[row]], own[_PULL])
                season = tracked[yesterday[row], SEASON, at] + own[_GAIN] * pull
            value = values[row, at] - season
            if not steady and (depth[row] == 0 or np.isnan(level)):
                level, level_run, wander = value, 0.0, 0.0
            tracked[row, DEPARTURE, at] = departures[at, row] = value - level
            tracked[row, SEASON, at] = season
            tracked[row, SIGNAL, at] = season + (level if steady else 0.0)
            steps[at, row] = abs(departures[at, row] - departures[at, max(row - 1, 0)])
            if not np.isnan(value):
                recent, moves = departures[at, first : row + 1], steps[at, first + 1 : row + 1]
                level, level_run, wander = _next_level(
                    level, level_run, wander, recent, own, steady, holds, wander_span
                )
                noise, noise_run = _next_noise(noise, noise_run, moves, own, holds)
            tracked[row, LEVEL, at], tracked[row, LEVEL_RUN, at] = level, level_run
            tracked[row, NOISE, at], tracked[row, NOISE_RUN, at] = noise, noise_run
            tracked[row, WANDER, at] = wander


@kernel
def _bounded(value: float, most: float) -> float:
    return 0.0 if np.isnan(value) else min(max(value, -most), most)


@summing_kernel
def _mean(values: Array, last: int, most: float) -> tuple[float, int]:
    """Of the numbers among the `last` values, and their count."""
    total, count, latest = 0.0, 0, values[max(len(values) - last, 0) :]
    for place in range(len(latest)):
        total += _bounded(latest[place], most)
        count += not np.isnan(latest[place])
    return total / max(count, 1), count


@kernel
def _next_level(
    level: float,
    run: float,
    wander: float,
    recent: Array,
    own: Array,
    is_steady: bool,
    holds: tuple[int, int],
    wander_span: float,
) -> tuple[float, float, float]:
    far, has_strayed = own[_LEVEL_FAR], abs(wander) > _FREE_WANDER
    is_far = has_strayed or abs(_mean(recent, _SHORT, 4 * far)[0]) > far
    run = run + 1 if is_far else max(run - 2, 0)
    if run >= holds[1]:
        change = _mean(recent, min(int(run), _ADOPTED) if is_steady else _SHORT, np.inf)[0]
        if run >= holds[0] or abs(change + wander) < _MILD:
            return level + change, 0.0, 0.0
    if is_steady and run >= _SHORT and abs(level) > far:
        is_back = abs(level + _mean(recent, _SHORT, np.inf)[0]) < far  # where the fit knew it
        return (0.0, 0.0, 0.0) if is_back else (level, run, 0.0)
    pull = _bounded(recent[-1], own[_PULL]) / own[_SPAN]
    if is_steady:
        return level + pull, run, 0.0
    if abs(wander) > max(far, _MILD):
        latest = _mean(recent, _SHORT, np.inf)[0]
        if 2 * abs(latest + wander) < abs(latest):  # back where it was before a fault dragged it
            return level - wander, 0.0, 0.0
    fading = 0.0 if has_strayed else _bounded(wander, _FREE_WANDER / 2) / wander_span
    return level + pull, run, wander + pull - fading


@kernel
def _noise(steps: Array, last: int, own: Array, known: float) -> float:
    """As a logarithm, against the fit's. A step is bounded by those of the `known` noise."""
    longest = own[_STEP] * own[_LONGEST_STEP] * (np.exp(known) if known > 0 else 1.0)
    mean, count = _mean(steps, last, longest)
    noise: float = np.log(mean / own[_STEP] + _LEAST_MOVEMENT) - own[_USUAL_NOISE]
    return noise if 2 * count >= _LONG else known


@kernel
def _next_noise(
    known: float, run: float, steps: Array, own: Array, holds: tuple[int, int]
) -> tuple[float, float]:
    noise = _noise(steps, _LONG, own, known)
    run = run + 1 if abs(noise - known) > own[_NOISE_FAR] else max(run - 2, 0)
    if run >= holds[1]:
        settled = _noise(steps, min(int(run), _ADOPTED), own, noise + 1)
        if run >= holds[0] or abs(settled - known) < np.log(_MILD):
            return settled, 0.0
    if run >= _SHORT and abs(noise) < own[_NOISE_FAR] / 2:
        return 0.0, 0.0
    return known + _bounded(noise - known, own[_NOISE_FAR]) / _STEADY_SPAN, run
