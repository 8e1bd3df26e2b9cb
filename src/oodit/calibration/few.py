"""P-values from so few known inputs that ranks cannot reach the usual alpha."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.calibration.tail import LEVELS, Tail
from oodit.core import Array, Calibrator

#: Down to this p-value the scores' own spread is trusted. Beyond, the tail is a heavy one.
_LEAST_TRUSTED = 0.05
_FEWEST = 3
#: Fewer scores than this hardly show their spread, so the missing ones count with the usual one.
_ENOUGH, _USUAL_SPREAD = 8, 0.25


@dataclass(eq=False)
class FewCalibrator(FixedCalibrator):
    """Beyond the highest of n scores, it takes their logarithms to be normal. The next one then
    follows Student's t with n - 1 degrees of freedom, scaled by s (1 + 1 / n) ** 0.5."""

    @staticmethod
    def suits(scores: Array) -> bool:
        return bool(_FEWEST <= len(scores) < 1 / _LEAST_TRUSTED - 1 and scores.min() > 0)

    @classmethod
    def fit(
        cls, blocks: list[Array], method: str, labels: Array | None = None, contamination: float = 0
    ) -> Self:
        calibrator = super().fit(blocks, method, labels, contamination)
        calibrator.tail = calibrator._tail(calibrator.scores)
        return calibrator

    def rescaled(self, scores: Array) -> Calibrator:
        return self.from_state(self.state() | {"scores": scores, "tail": self._tail(scores)})

    def refitted(self, scores: Array) -> Calibrator:
        return self.fit([scores], "given") if self.suits(scores) else super().refitted(scores)

    def _tail(self, rising: Array) -> Tail | None:
        from scipy.special import stdtrit

        if not self.suits(rising):
            return Tail.fit(rising, self.tolerance)
        count, logs = len(rising), np.log(rising)
        levels = LEVELS[(count + 1) * LEVELS < 1]
        freedom = max(count, _ENOUGH) - 1
        variance = (count * logs.var() + max(_ENOUGH - count, 0) * _USUAL_SPREAD**2) / freedom
        steps = stdtrit(freedom, 1 - np.maximum(levels, _LEAST_TRUSTED))
        bounds = np.exp(logs.mean() + steps * (variance * (1 + 1 / count)) ** 0.5)
        bounds = np.maximum(bounds, rising[-1]) + self.tolerance
        reach = bounds[0] - np.quantile(rising, 0.1)
        bounds += reach * np.maximum(_LEAST_TRUSTED / levels - 1, 0)
        # Each level needs a bound of its own, or else a threshold could not part them.
        return Tail(0, levels, bounds + self.tolerance * np.arange(len(levels), 0, -1))

    def why_estimated(self) -> str:
        return (
            f"{len(self)} known inputs prove no false-alarm rate under {self.resolution:.1%}, so "
            "an input is flagged only if it is clearly stranger than all of them"
        )
