"""What p-value a score has."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from oodit.core.arrays import Array
from oodit.core.stored import Stateful
from oodit.errors import warn
from oodit.options import check_rate


def is_flagged(p_values: Array, cutoff: float | Array) -> Array:
    """The rule behind every verdict. An unreadable input, whose p-value is NaN, is not flagged."""
    return p_values <= cutoff


def inputs_needed(alpha: float) -> int:
    """The fewest calibration scores with which a p-value can reach `alpha`."""
    return math.ceil(1 / alpha - 1e-9) - 1


def fdr_cutoff(p_values: Array, counts: Array, fdr: float) -> float:
    """The largest p-value that Benjamini and Hochberg's procedure rejects, or 0. It takes each
    distinct one, rising, and its count, so that a stream needs no more memory than those."""
    passing = (counts > 0) & (p_values * counts.sum() <= fdr * np.cumsum(counts) * (1 + 1e-12))
    return float(p_values[passing].max(initial=0.0))


@dataclass(eq=False)
class Calibrator(Stateful):
    """For inputs drawn like the known data, `P(p_value <= alpha) <= chance(alpha)`.

    A subclass writes the methods that raise NotImplementedError.
    """

    #: Of known inputs that nothing was fitted on or chosen by. Sorted.
    scores: Array
    _: KW_ONLY
    #: The class number behind each score, if it is known.
    labels: Array | None = None

    def refitted(self, scores: Array) -> "Calibrator":
        """On the scores of other known inputs, in the order of those inputs."""
        raise NotImplementedError

    def rescaled(self, scores: Array) -> "Calibrator":
        """The same in all else, with each of its scores moved to one of these."""
        return self.from_state(self.state() | {"scores": scores})

    def p_values(self, scores: Array) -> Array:
        """Each is one of `levels`, or NaN for NaN. A higher score never has a higher one."""
        raise NotImplementedError

    def threshold(self, alpha: float) -> float:
        """A p-value is at most `alpha` exactly when its score is above this."""
        raise NotImplementedError

    @property
    def levels(self) -> Array:
        """Every p-value that can occur, rising."""
        raise NotImplementedError

    def chance(self, alpha: float) -> float:
        """The share of known inputs that `alpha` can be expected to flag."""
        raise NotImplementedError

    def summary(self, alpha: float) -> dict[str, Any]:
        """For `Detector.info`: its name, its guarantee, and where the real rate may lie."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def effective_size(self) -> float:
        """As how many independent scores these count."""
        return len(self)

    @property
    def in_order(self) -> Array | None:
        """The p-values of its inputs in the order of time, if they had one."""
        return None

    @property
    def is_given(self) -> bool:
        """Whether its inputs are the user's own, and none of the training data."""
        return False

    @property
    def resolution(self) -> float:
        """The least p-value that is counted. Any smaller one is an estimate."""
        return float(self.levels[0])

    def why_estimated(self) -> str:
        return f"its p-values under {self.resolution:.2g} are not counted"

    def highest_chance(self, alpha: float) -> float:
        """`chance`, if what the calibration took for granted is wrong."""
        return self.chance(alpha)

    def flagged_by_class(self, alpha: float, classes: int) -> tuple[Array, Array]:
        """For each class, how many of its scores `alpha` would flag, and how many it has."""
        if self.labels is None:
            return np.zeros(classes, int), np.zeros(classes, int)
        above = self.labels[self.scores > self.threshold(alpha)]
        return np.bincount(above, minlength=classes), np.bincount(self.labels, minlength=classes)

    def reachable(self, rate: Any, name: str) -> float:
        """A checked alpha or FDR. Warns if no counted p-value can be that small."""
        checked = check_rate(rate, name)
        if checked >= self.resolution:
            return checked
        needed = math.ceil(self.resolution * (len(self) + 1) / checked - 1e-6) - 1
        cure = f"To count that rate takes {needed:,}: fit on more data, or recalibrate."
        if name == "alpha" and checked >= self.levels[0]:
            warn(f"At alpha = {checked:g}, verdicts are estimates: {self.why_estimated()}. {cure}")
        else:
            least = self.resolution if name == "fdr" else self.levels[0]
            warn(
                f"{name} = {checked:g} cannot be reached, so nothing will be flagged: with "
                f"{len(self):,} calibration inputs the smallest p-value is {least:.3g}. {cure}"
            )
        return checked

    def fdr_cutoff(self, tally: Array, fdr: float) -> float:
        """Estimates count for no less than `resolution`, so that the FDR's guarantee holds."""
        return fdr_cutoff(np.maximum(self.levels, self.resolution), tally, fdr)

    def tally(self, p_values: Array) -> Array:
        """How many of the p-values lie at each of `levels`. Tallies of shards add up."""
        places = np.searchsorted(self.levels, p_values[~np.isnan(p_values)])
        return np.bincount(places, minlength=len(self.levels))
