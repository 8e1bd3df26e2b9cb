"""Calibrators whose rate cannot be promised, and so is measured forward in time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.core import Array, Calibrator, Stateful, fitted, is_flagged

_STRETCHES, _BLOCKS = 4, 5
#: A run is of this share of the highest scores, and ends after so many rows without one.
_HIGH, _RUN_GAP = 0.05, 8


def run_length(scores: Array) -> int:
    """How many high scores come together, on average."""
    high = np.flatnonzero(scores > np.quantile(scores, 1 - _HIGH))
    return max(round(len(high) / (1 + int(np.sum(np.diff(high) > _RUN_GAP)))), 1)


@dataclass(eq=False)
class ForwardTest(Stateful):
    """What later rows got from what was learnt of earlier ones."""

    #: In the order of time.
    p_values: Array
    #: The least that one could be. A smaller alpha is measured there.
    smallest: float

    @classmethod
    def of_blocks(cls, blocks: list[Array]) -> "ForwardTest":
        """Each block of scores is judged by the others, as new rows will be by all of them."""
        if len(blocks) < 2:
            blocks = [each for each in np.array_split(blocks[0], 2) if len(each)]
        p_values, smallest = [], 0.0
        for place, block in enumerate(blocks):
            others = np.concatenate(blocks[:place] + blocks[place + 1 :] or blocks)
            p_values.append(FixedCalibrator.fit([others], "forward").p_values(block))
            smallest = max(smallest, 1 / (len(others) + 1))
        return cls(np.concatenate(p_values), smallest)

    def _flags(self, alpha: float) -> Array:
        return is_flagged(self.p_values, max(alpha, self.smallest))

    def rate(self, alpha: float) -> float:
        return float(self._flags(alpha).mean())

    def range(self, alpha: float) -> tuple[float, float]:
        """The lowest and the highest rate in a quarter of the rows."""
        stretches = np.array_split(self._flags(alpha), _STRETCHES)
        rates = [float(flags.mean()) for flags in stretches if len(flags)]
        return min(rates), max(rates)


@dataclass(eq=False)
class ForwardCalibrator(FixedCalibrator):
    """For rows in time. Each block of held-out scores follows what its views learnt.

    A conformal rank allows for one more score above all the others. Here high scores come in runs,
    so it allows for one more run.
    """

    test: ForwardTest = fitted()
    run: int = fitted(older=1)

    @classmethod
    def fit(
        cls, blocks: list[Array], method: str, labels: Array | None = None, contamination: float = 0
    ) -> Self:
        calibrator = super().fit(blocks, method, labels, contamination)
        kept = (block[block <= calibrator.scores[-1]] for block in blocks)
        calibrator.test = ForwardTest.of_blocks([block for block in kept if len(block)])
        calibrator.run = run_length(np.concatenate(blocks))
        return calibrator

    @cached_property
    def _bounds(self) -> Array:
        """The run's other scores lie beyond the highest, as an exponential tail would put them."""
        bounds, count = super()._bounds, len(self) - self._wild
        if self.run == 1:
            return bounds
        top = bounds[count - 1 - count // 10 : count]
        beyond = np.mean(top - top[0]) * np.log(self.run / np.arange(self.run - 1, 0, -1))
        ranked = np.append(bounds[:count], top[-1] + beyond)[-count:]
        return np.append(ranked, bounds[count:] + beyond[-1])

    def refitted(self, scores: Array) -> Calibrator:
        return self.fit(np.array_split(scores, _BLOCKS), "forward")

    @property
    def in_order(self) -> Array:
        return self.test.p_values

    def chance(self, alpha: float) -> float:
        usual = super().chance(alpha)
        return max(usual, self.test.rate(alpha)) if usual else usual

    def false_alarm_range(self, alpha: float) -> tuple[float, float]:
        return self.test.range(alpha)

    def summary(self, alpha: float) -> dict[str, Any]:
        return super().summary(alpha) | {"forward_false_alarm_rate": self.test.rate(alpha)}
