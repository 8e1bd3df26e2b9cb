"""How many false alerts the user will bear, and the bars that keep a watch within that."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from oodit.core import Calibrator, Kind
from oodit.errors import InputError
from oodit.kinds.abilities import InTime
from oodit.sources.parsing import times

_INPUTS, _WEEK, _FEWEST = 10_000, 7 * times.DAY, 100
#: A bar is the third highest of the last six periods. So chance passes it once in two periods, and
#: two real faults in a row do not raise it.
_RANK, _PERIODS, _MOST_KEPT = 3, 6, 200


def seconds_of(text: str, name: str) -> float:
    """From a span such as 90s, 15m, 12h or 7d."""
    seconds = times.duration(text)
    if not 0 < seconds < math.inf:
        raise InputError(f"{name} takes a span of time such as 15m, 12h or 7d, not {text!r}.")
    return seconds


def inputs_per_alert(budget: Any, kind: Kind) -> float:
    """The period: how many clean inputs must go by, on average, for each false alert."""
    rate = kind.rows_per_second() if isinstance(kind, InTime) else None
    if budget is None:
        return _INPUTS if rate is None else max(_WEEK * rate, _FEWEST)
    if isinstance(budget, str) and not budget.isdecimal():
        seconds = seconds_of(budget, "budget")
        if rate is None:
            raise InputError(
                f"A budget of {budget} needs a series with dates. Give a number of inputs instead."
            )
        count = seconds * rate
    else:
        count = float(budget) if isinstance(budget, str | Real) else math.nan
    if not _FEWEST <= count < math.inf:
        raise InputError(
            f"budget is how much data may bring one false alert: {_FEWEST} inputs or more, as a "
            f"number or as a span such as 7d. It is {budget!r}."
        )
    return count


def spike_score(calibrator: Calibrator, period: float) -> float:
    """What about two known inputs in a period exceed. Past the calibration's reach, the scores are
    taken to thin out as those of its top twentieth do."""
    level = max(2 / period, calibrator.resolution)
    top = calibrator.scores[-max(len(calibrator) // 20, 2) :]
    scale = float(np.median(top - top[0])) / math.log(2)
    return calibrator.threshold(level) + scale * math.log(level * period / 2)


@dataclass
class Bar:
    """It rises when brief alerts come faster than the budget allows, and falls as they age."""

    #: Each one's position in the stream, and its height.
    peaks: list[list[float]] = field(default_factory=list)

    def add(self, position: int, height: float) -> None:
        self.peaks = [*self.peaks[1 - _MOST_KEPT :], [position, height]]

    def height(self, position: int, period: float, least: float) -> float:
        recent = sorted(height for at, height in self.peaks if position - at < _PERIODS * period)
        return max([least, *recent[-_RANK : 1 - _RANK]])
