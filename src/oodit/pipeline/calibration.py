"""Conformal p-values, and the thresholds that follow from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np

from oodit.arrays import Array
from oodit.errors import InputError, warn
from oodit.state import Stateful

Method = Literal["split", "given", "cross", "forward"]

_SMALLEST_RATE = 1e-300
_EXACT = "P(p_value <= alpha) <= alpha for inputs drawn like the calibration data"
GUARANTEES: dict[Method, str] = {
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


def check_rate(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, as 0.05 does for 5%; got {value!r}.")
    if float(value) < _SMALLEST_RATE:
        raise InputError(f"{name} = {value!r} is too small. The least is {_SMALLEST_RATE:g}.")
    return float(value)


def is_flagged(p_values: Array, cutoff: float) -> Array:
    """The rule behind every verdict. An unreadable input, whose p-value is NaN, is not flagged."""
    return p_values <= cutoff


def inputs_needed(alpha: float) -> int:
    """The fewest calibration scores with which a p-value can reach `alpha`."""
    return math.ceil(1 / alpha - 1e-9) - 1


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
class Calibration(Stateful):
    #: Sorted.
    scores: Array
    #: Scores this close count as tied, so that rounding cannot move a p-value off a tie.
    tolerance: float
    method: Method
    #: The class number behind each score, if it is known.
    labels: Array | None = None
    #: How many more scores there were, which were dropped as those of anomalies.
    trimmed: int = 0

    @classmethod
    def fit(cls, scores: Array, method: Method, labels: Array | None = None) -> "Calibration":
        low, middle, high = np.quantile(scores, [0.1, 0.5, 0.9])
        tolerance = float(1e-4 * (high - low) + 2e-6 * abs(middle) + 1e-12)
        order = np.argsort(scores, kind="stable")
        classes = None if labels is None else labels[order].astype(np.int32)
        return cls(scores[order], tolerance, method, classes)

    def after_load(self) -> None:
        ordered = self.scores.ndim == 1 and len(self) and np.all(np.diff(self.scores) >= 0)
        if not ordered or self.method not in GUARANTEES:
            raise ValueError("the calibration scores are not in order")

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def effective_size(self) -> float:
        """As how many independent scores these count. Cross-fitted ones share their training
        inputs: in simulation, their quantiles have up to three times the variance."""
        return len(self) / 3 if self.method == "cross" else len(self)

    @cached_property
    def bounds(self) -> Array:
        """A score up to a bound counts that calibration score as at least as high."""
        return self.scores + self.tolerance

    @property
    def levels(self) -> Array:
        """Every p-value that can occur, rising."""
        return np.arange(1, len(self) + 2) / (len(self) + 1)

    def p_values(self, scores: Array) -> Array:
        as_high = len(self) - np.searchsorted(self.bounds, scores, side="left")
        return np.where(np.isnan(scores), np.nan, (1 + as_high) / (len(self) + 1))

    def _levels_within(self, alpha: float) -> int:
        return int(is_flagged(self.levels, alpha).sum())

    def threshold(self, alpha: float) -> float:
        """A p-value is at most `alpha` exactly when its score is above this."""
        count = self._levels_within(alpha)
        return float(self.bounds[-count]) if count else math.inf

    def reachable(self, rate: Any, name: str) -> float:
        """A checked alpha or FDR. Warns if no p-value can be that small."""
        checked = check_rate(rate, name)
        if len(self) < inputs_needed(checked):
            warn(
                f"{name} = {checked:g} cannot be reached, so nothing will be flagged: with "
                f"{len(self):,} calibration inputs the smallest p-value is {self.levels[0]:.3g}. "
                f"It takes at least {inputs_needed(checked):,}. Fit on more data, or recalibrate."
            )
        return checked

    def chance(self, alpha: float) -> float:
        """The share of known inputs that `alpha` flags on average: p-values come in steps."""
        return self._levels_within(alpha) / (len(self) + 1)

    def flagged_by_class(self, alpha: float, classes: int) -> tuple[Array, Array]:
        """For each class, how many of its scores `alpha` would flag, and how many it has."""
        if self.labels is None:
            return np.zeros(classes, int), np.zeros(classes, int)
        above = self.labels[self.scores > self.threshold(alpha)]
        return np.bincount(above, minlength=classes), np.bincount(self.labels, minlength=classes)

    def share_tied_at_top(self) -> float:
        return float(np.mean(self.bounds >= self.scores[-1]))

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

    def tally(self, p_values: Array) -> Array:
        """How many of the p-values lie at each of `levels`. Tallies of shards add up."""
        ranks = np.rint(p_values[~np.isnan(p_values)] * (len(self) + 1)).astype(np.int64)
        return np.bincount(ranks - 1, minlength=len(self) + 1)

    def fdr_cutoff(self, tally: Array, fdr: float) -> float:
        """The largest p-value that Benjamini and Hochberg's procedure rejects, or 0."""
        ranks = np.cumsum(tally)
        passing = (tally > 0) & (self.levels * tally.sum() <= fdr * ranks * (1 + 1e-12))
        return float(self.levels[passing].max(initial=0.0))
