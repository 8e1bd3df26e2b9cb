"""Conformal p-values, and the thresholds that follow from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oodit.calibration.tail import Tail
from oodit.core import Array, Calibrator, is_flagged
from oodit.errors import counted
from oodit.numerics.formulas import looked_up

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
    #: Without one, no p-value is smaller than ranks can give.
    tail: Tail | None = None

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
        calibrator = cls(scores[kept], tolerance, method, trimmed, contamination > 0)
        calibrator.labels, calibrator.tail = classes, Tail.fit(scores[kept], tolerance)
        return calibrator

    def rescaled(self, scores: Array) -> Calibrator:
        tail = Tail.fit(scores, self.tolerance)
        return self.from_state(self.state() | {"scores": scores, "tail": tail})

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

    @property
    def is_given(self) -> bool:
        return self.method == "given"

    @property
    def _wild(self) -> int:
        return 0 if self.tail is None else self.tail.wild

    @property
    def resolution(self) -> float:
        return (1 + self._wild) / (len(self) + 1)

    @cached_property
    def _bounds(self) -> Array:
        """Rising. A score above one gets the next smaller level."""
        ranked = self.scores[: len(self) - self._wild] + self.tolerance
        return ranked if self.tail is None else np.append(ranked, self.tail.bounds[::-1])

    @cached_property
    def levels(self) -> Array:
        ranked = np.arange(1 + self._wild, len(self) + 2) / (len(self) + 1)
        return ranked if self.tail is None else np.append(self.tail.levels, ranked)

    def p_values(self, scores: Array) -> Array:
        found = looked_up(np.searchsorted(self._bounds, scores), self.levels[::-1])
        return np.where(np.isnan(scores), np.nan, found)

    def threshold(self, alpha: float) -> float:
        count = int(is_flagged(self.levels, alpha).sum())
        return float(self._bounds[-count]) if count else math.inf

    def chance(self, alpha: float) -> float:
        """It may be under `alpha`, since p-values come in steps. Known inputs that are as wild as
        a few held-out ones are flagged at any `alpha`."""
        level = float(self.levels[is_flagged(self.levels, alpha)].max(initial=0))
        wild = self._wild / (len(self) + 1)
        return min(level + wild, self.resolution) if 0 < level < self.resolution else level

    def false_alarm_range(self, alpha: float) -> tuple[float, float]:
        """Where this model's real rate lies, 9 times in 10. Over draws of the calibration set it
        follows Beta(k, n + 1 - k), with k = floor(alpha (n + 1)) (Vovk 2012). The upper end
        allows for trimmed scores having been those of known inputs after all."""
        from scipy.special import betaincinv

        if alpha < self.levels[0]:
            return 0.0, 0.0
        count = round(max(self.chance(alpha), self.resolution) * (len(self) + 1))
        low, high = betaincinv([count, count + self.trimmed], len(self) + 1 - count, [0.05, 0.95])
        return float(low) * (alpha >= self.resolution), float(high)

    def highest_chance(self, alpha: float) -> float:
        """The trimmed scores may have been those of known inputs, and the tail may be heavier."""
        chance = self.chance(alpha) and max(self.chance(alpha), self.resolution)
        return self._dropped + (1 - self._dropped) * chance

    @property
    def _dropped(self) -> float:
        return self.trimmed / (len(self) + self.trimmed)

    def guarantee(self, alpha: float) -> str:
        guarantee = _GUARANTEES[self.method]
        if self.levels[0] <= alpha < self.resolution:
            guarantee = f"an estimate (from the tail): {self.why_estimated()}"
        elif self.contaminated and self.method != "forward":
            guarantee = (
                f"approximate (contamination): the {self.trimmed:,} highest held-out scores were "
                "dropped as anomalies. If they were, the false-alarm rate is about alpha; if none "
                f"was, it is up to {alpha + (1 - alpha) * self._dropped:.1%}. Recalibrate on clean "
                "data for an exact guarantee"
            )
        groups = ". Whole groups were held out, so with few or unequal groups it is approximate"
        return guarantee + groups * self.grouped

    def why_estimated(self) -> str:
        far = counted(self._wild, "wild one")
        return (
            f"{len(self):,} calibration scores{f', with {far} among them,' * bool(self._wild)} "
            f"prove no rate under {self.resolution:.2g}. An input is flagged only if it lies so "
            "far beyond them that a heavy tail would make it that rare"
        )

    def summary(self, alpha: float) -> dict[str, Any]:
        return {
            "calibration": self.method,
            "guarantee": self.guarantee(alpha),
            "false_alarm_range": list(self.false_alarm_range(alpha)),
            "forward_false_alarm_rate": None,
        }
