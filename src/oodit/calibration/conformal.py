"""Conformal p-values, and the thresholds that follow from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oodit.core import Array, Calibrator, is_flagged

_EXACT = "P(p_value <= alpha) <= alpha for inputs drawn like the calibration data"
_GUARANTEES = {
    "split": f"exact (split conformal): {_EXACT}, and FDR control holds",
    "given": f"exact (split conformal, on your calibration data): {_EXACT}, and FDR control holds",
    "cross": (
        "approximate (cross-fitted): the false-alarm rate stays at or just under alpha in "
        "simulation, but neither that nor FDR control is proved; use calibration data or the "
        "split method for an exact guarantee"
    ),
    "forward": (
        "an estimate (forward in time): rows in time depend on each other and may drift, so no "
        "rate is proved, and false alarms come in runs"
    ),
}


def anomalies_among(scores: Array, contamination: float) -> int:
    """How many of the highest scores are more than the tail of the others explains.

    That tail is taken to be exponential, and is measured well below where anomalies would lie.
    """
    usual = int(contamination * len(scores))
    if not usual:
        return 0
    most = usual + round(2 * math.sqrt(usual))  # held-out inputs may get more than their share
    falling = np.sort(scores)[::-1]
    near, far = min(most + usual, 2 * len(scores) // 3), min(most + 4 * usual, len(scores) - 1)
    scale = (falling[near] - falling[far]) / math.log((far + 1) / near) + 1e-12
    explained = near * np.exp((falling[near] - falling[:near]) / scale)
    excess = np.arange(1, near + 1) - explained - np.sqrt(explained)
    return int(np.clip(round(excess.max()), 0, most))


@dataclass(eq=False)
class FixedCalibrator(Calibrator):
    """Split conformal: a p-value is the rank of its score among the held-out ones."""

    #: Scores this close count as tied, so that rounding cannot move a p-value off a tie.
    tolerance: float
    #: How the scores were held out: one of `_GUARANTEES`.
    method: str
    #: How many more scores there were, which were dropped as those of anomalies.
    trimmed: int = 0
    #: Whether the training data was allowed to hold some, and whether it came in groups.
    contaminated: bool = False
    grouped: bool = False

    @classmethod
    def fit(
        cls, blocks: list[Array], method: str, labels: Array | None = None, contamination: float = 0
    ) -> Self:
        """From the scores of each round that held some out. `labels` are those of all in turn."""
        scores = np.concatenate(blocks)
        trimmed = anomalies_among(scores, contamination)
        kept = np.argsort(scores, kind="stable")[: len(scores) - trimmed]
        low, middle, high = np.quantile(scores[kept], [0.1, 0.5, 0.9])
        tolerance = float(1e-4 * (high - low) + 2e-6 * abs(middle) + 1e-12)
        classes = None if labels is None else labels[kept].astype(np.int32)
        return cls(scores[kept], tolerance, method, trimmed, contamination > 0, labels=classes)

    def refitted(self, scores: Array) -> Calibrator:
        return FixedCalibrator.fit([scores], "given")

    def after_load(self) -> None:
        ordered = self.scores.ndim == 1 and len(self) and np.all(np.diff(self.scores) >= 0)
        if not ordered or self.method not in _GUARANTEES:
            raise ValueError("the calibration scores are not in order")

    @property
    def effective_size(self) -> float:
        """Cross-fitted scores share their training inputs: in simulation, their quantiles have up
        to three times the variance."""
        return len(self) / 3 if self.method == "cross" else len(self)

    @cached_property
    def bounds(self) -> Array:
        """A score up to a bound counts that calibration score as at least as high."""
        return self.scores + self.tolerance

    @cached_property
    def levels(self) -> Array:
        return np.arange(1, len(self) + 2) / (len(self) + 1)

    def p_values(self, scores: Array) -> Array:
        as_high = len(self) - np.searchsorted(self.bounds, scores)
        return np.where(np.isnan(scores), np.nan, (1 + as_high) / (len(self) + 1))

    def _levels_within(self, alpha: float) -> int:
        return int(is_flagged(self.levels, alpha).sum())

    def threshold(self, alpha: float) -> float:
        count = self._levels_within(alpha)
        return float(self.bounds[-count]) if count else math.inf

    def chance(self, alpha: float) -> float:
        """It may be under `alpha`, since p-values come in steps."""
        return self._levels_within(alpha) / (len(self) + 1)

    def false_alarm_range(self, alpha: float) -> tuple[float, float]:
        """Where this model's real rate lies, 9 times in 10. Over draws of the calibration set it
        follows Beta(k, n + 1 - k), with k = floor(alpha (n + 1)) (Vovk 2012). The upper end
        allows for trimmed scores having been those of known inputs after all."""
        from scipy.special import betaincinv

        count = self._levels_within(alpha)
        if not count:
            return 0.0, 0.0
        low, high = betaincinv([count, count + self.trimmed], len(self) + 1 - count, [0.05, 0.95])
        return float(low), float(high)

    def highest_chance(self, alpha: float) -> float:
        """The trimmed scores may have been those of known inputs after all."""
        return self._dropped + (1 - self._dropped) * self.chance(alpha)

    @property
    def _dropped(self) -> float:
        return self.trimmed / (len(self) + self.trimmed)

    def guarantee(self, alpha: float) -> str:
        guarantee = _GUARANTEES[self.method]
        if self.contaminated and self.method != "forward":
            guarantee = (
                f"approximate (contamination): the {self.trimmed:,} highest held-out scores were "
                "dropped as anomalies. If they were, the false-alarm rate is about alpha; if none "
                f"was, it is up to {alpha + (1 - alpha) * self._dropped:.1%}. Recalibrate on clean "
                "data for an exact guarantee"
            )
        groups = ". Whole groups were held out, so with few or unequal groups it is approximate"
        return guarantee + groups * self.grouped

    def summary(self, alpha: float) -> dict[str, Any]:
        return {
            "calibration": self.method,
            "guarantee": self.guarantee(alpha),
            "false_alarm_range": list(self.false_alarm_range(alpha)),
            "forward_false_alarm_rate": None,
            "drifting_columns": [],
        }
