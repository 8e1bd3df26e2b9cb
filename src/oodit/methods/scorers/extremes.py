"""Scorers that look for one value that is wrong, which a distance would dilute."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer


@dataclass(eq=False)
class Extremes(Scorer):
    """The size of the latent's largest few values.

    The fourth root of the sum of fourth powers. It suits `quantiles` and `relations`, whose latent
    says how surprising each cell is: one certain cell outweighs any number of ordinary ones.
    """

    name = "extremes"
    symptom = "has a surprising value"

    pooled: bool = option(False, "use squares, under which several mild values add up")

    def score(self, encoding: Encoding) -> Array:
        squares = np.square(encoding.latent, dtype=np.float64)
        if self.pooled:
            return np.sqrt(squares.sum(axis=1))  # type: ignore[no-any-return]
        size: Array = np.einsum("ij,ij->i", squares, squares) ** 0.25
        return size


#: The same in every fit, so that cross-fitted scores tie with the final model's.
_CHANGED_CONSTANT = 10.0


@dataclass(eq=False)
class Range(Scorer):
    """How far the worst single value lies outside the range of its column.

    log(1 + excess / range); inside every range, minus the mean depth in them. It catches the one
    broken value that a distance over many columns would dilute. A changed constant has no range to
    be measured by, and scores 10 plus the log of how many changed.
    """

    name = "range"
    symptom = "has a value outside the known range"

    graded: bool = option(True, "false: score 0 inside every range, and so stay silent there")

    low: Array = fitted()
    high: Array = fitted()
    #: For a constant column, the least change that is more than rounding.
    span: Array = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        self.low = training.latent.min(axis=0).astype(np.float64)
        self.high = training.latent.max(axis=0).astype(np.float64)
        span = self.high - self.low
        usual = np.median(span[span > 0]) if span.any() else 1.0
        self.span = np.where(span > 0, span, 1e-5 * usual)

    def score(self, encoding: Encoding) -> Array:
        excess = np.maximum(self.low - encoding.latent, encoding.latent - self.high) / self.span
        constant = self.low == self.high
        changed = np.count_nonzero(constant & (excess > 1), axis=1)
        excess = np.where(constant, -0.5, excess)
        worst = excess.max(axis=1)
        inside = excess.mean(axis=1) if self.graded else 0.0
        ranged = np.where(worst > 0, np.log1p(np.maximum(worst, 0)), inside)
        at_least = _CHANGED_CONSTANT + np.log(changed.clip(1))
        return np.where(changed > 0, np.maximum(ranged, at_least), ranged)
