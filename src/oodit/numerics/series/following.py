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
    TRACKED,
)
from oodit.numerics.compiled import kernel
from oodit.numerics.series.baseline import Baseline
from oodit.numerics.series.channels import Channels
from oodit.numerics.series.cycles import DAY
from oodit.numerics.series.signals import Signals

#: A change becomes the baseline after a day's rows, within these bounds.
_SHORTEST_HOLD, _LONGEST_HOLD = 300, 512
#: Over so many rows the level follows a steady channel, and one that drifts.
_STEADY_SPAN, _DRIFTING_SPAN = 2048, 32
#: The level is judged by a mean of the first number of rows, and the noise by the second.
_SHORT, _LONG = 8, 32
#: A new level or noise is that of so many rows.
_ADOPTED = 200
#: In standard deviations of such a mean.
_FAR = 3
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
        scale = baseline.scale[history.series]
        usual = baseline.usual(history.series, history.local)
        with np.errstate(over="ignore"):
            values = ((signals - usual) / scale).clip(-1e6, 1e6)
        step = baseline.channels.step if self.settings[_GAIN].any() else np.nan
        is_steady = baseline.has_level(history.series)
        places = history.starts(), history.depth, _yesterday(history, step)
        _follow(values, is_steady, rows, *places, self.settings, self.hold, history.tracked)
        history.tracked[rows, SIGNAL] = signals[rows] - history.tracked[rows, SIGNAL] * scale[rows]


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
    hold: int,
    tracked: Array,
) -> None:
    """As the signal, it leaves what is to be taken off it."""
    for row in rows:
        for at in range(values.shape[1]):
            now, own, steady = tracked[row, :, at], settings[:, at], is_steady[row, at]
            for field in range(TRACKED):
                now[field] = tracked[row - 1, field, at] if row > starts[row] else 0.0
            now[SEASON] = 0.0
            if own[_GAIN] and yesterday[row] >= 0:
                before = tracked[yesterday[row], :, at]
                pull = _bounded(before[DEPARTURE], own[_PULL])
                now[SEASON] = before[SEASON] + own[_GAIN] * pull
            value = values[row, at] - now[SEASON]
            if not steady and (depth[row] == 0 or np.isnan(now[LEVEL])):
                now[LEVEL], now[LEVEL_RUN] = value, 0.0
            now[DEPARTURE] = value - now[LEVEL]
            now[SIGNAL] = now[SEASON] + (now[LEVEL] if steady else 0.0)
            if not np.isnan(value):
                recent = tracked[row - min(depth[row], _ADOPTED) : row + 1, DEPARTURE, at]
                _follow_level(now, recent, own, steady, hold)
                _follow_noise(now, recent, own, hold)


@kernel
def _bounded(value: float, most: float) -> float:
    return 0.0 if np.isnan(value) else min(max(value, -most), most)


@kernel
def _mean(values: Array, most: float) -> float:
    total, count = 0.0, 0
    for value in values:
        total += _bounded(value, most)
        count += not np.isnan(value)
    return total / max(count, 1)


@kernel
def _settled(recent: Array, is_steady: bool) -> float:
    return _mean(recent if is_steady else recent[-_SHORT:], np.inf)


@kernel
def _follow_level(now: Array, recent: Array, own: Array, is_steady: bool, hold: int) -> None:
    far, latest = own[_LEVEL_FAR], recent[-_SHORT:]
    is_far = abs(_mean(latest, 4 * far)) > far
    now[LEVEL_RUN] = now[LEVEL_RUN] + 1 if is_far else max(now[LEVEL_RUN] - 2, 0)
    if now[LEVEL_RUN] >= hold:
        now[LEVEL], now[LEVEL_RUN] = now[LEVEL] + _settled(recent, is_steady), 0.0
    elif is_steady and now[LEVEL_RUN] >= _SHORT and abs(now[LEVEL]) > far:
        if abs(now[LEVEL] + _mean(latest, np.inf)) < far:  # back where the fit knew it
            now[LEVEL], now[LEVEL_RUN] = 0.0, 0.0
    else:
        now[LEVEL] += _bounded(now[DEPARTURE], own[_PULL]) / own[_SPAN]


@kernel
def _noise(recent: Array, own: Array, known: float) -> float:
    """As a logarithm, against the fit's. A step is bounded by those of the `known` noise."""
    total, count, longest = 0.0, 0, own[_LONGEST_STEP] * np.exp(max(known, 0))
    for place in range(1, len(recent)):
        step = abs(recent[place] - recent[place - 1]) / own[_STEP]
        total += _bounded(step, longest)
        count += not np.isnan(step)
    noise: float = np.log(total / max(count, 1) + _LEAST_MOVEMENT) - own[_USUAL_NOISE]
    return noise if 2 * count >= _LONG else known


@kernel
def _follow_noise(now: Array, recent: Array, own: Array, hold: int) -> None:
    noise = _noise(recent[-_LONG - 1 :], own, now[NOISE])
    is_far = abs(noise - now[NOISE]) > own[_NOISE_FAR]
    now[NOISE_RUN] = now[NOISE_RUN] + 1 if is_far else max(now[NOISE_RUN] - 2, 0)
    if now[NOISE_RUN] >= hold:
        now[NOISE], now[NOISE_RUN] = _noise(recent, own, noise + 1), 0.0
    elif now[NOISE_RUN] >= _SHORT and abs(noise) < own[_NOISE_FAR] / 2:
        now[NOISE], now[NOISE_RUN] = 0.0, 0.0
