"""Whether a stream has left the frozen reference, by an anytime-valid test, and how."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betaincinv

from oodit.calibration.adaptive import Seen
from oodit.core import Array, Calibrator, is_flagged
from oodit.jobs.check.comparisons import Comparison, compare, levels_for
from oodit.kinds.abilities import Variable
from oodit.model.model import Model
from oodit.model.profile.data_profile import Observed

#: The chance that a clean stream is ever rebased. Half is for a calibration that was too kind.
SIGNIFICANCE = 0.01
#: The test bets that the odds of a small p-value have grown by each of these factors.
_GROWTH = np.array([1.4, 3.0])
_WIDE_LEVEL = 0.2
#: Beyond this, inputs that resemble each other would keep a lasting fault from being told.
_MOST_CORRELATION = 0.8
#: The sums of `Dependence` forget this share at each block, and begin with this weight.
_FORGETTING, _PRIOR = 1 / 64, 200


@dataclass
class Dependence:
    """How much each input's -log p follows that of the one before it, in its own series."""

    #: The weight of the pairs, and the sums of the later ones, their squares and the products.
    sums: list[float]

    @classmethod
    def of(cls, calibrator: Calibrator) -> "Dependence":
        """To begin with, that of the held-out inputs, if those were in the order of time."""
        found, p_values = cls([_PRIOR, _PRIOR, 2 * _PRIOR, _PRIOR]), calibrator.in_order
        if p_values is not None:
            found.add(p_values[:-1], p_values[1:])
        return found

    def add(self, previous: Array, p_values: Array) -> None:
        before, after = np.minimum(-np.log([previous, p_values]), 7.0)[:, ~np.isnan(previous)]
        new = [len(after), after.sum(), (after * after).sum(), (before * after).sum()]
        self.sums = [(1 - _FORGETTING) * a + float(b) for a, b in zip(self.sums, new, strict=True)]

    @property
    def factor(self) -> float:
        """How many inputs count as one that is independent, were they an AR(1) process."""
        mean, square, product = (each / max(self.sums[0], 1e-9) for each in self.sums[1:])
        correlation = (product - mean**2) / max(square - mean**2, 0.1)
        correlation = min(max(correlation, 0.0), _MOST_CORRELATION)
        return (1 + correlation) / (1 - correlation)


def null_rates(calibrator: Calibrator, alpha: float) -> tuple[Array, Array]:
    """The levels at which p-values are counted, and the highest shares that known inputs may have
    there. All of a stream's p-values share one calibration, whose own luck this allows for."""
    levels = np.array([max(alpha, calibrator.resolution), max(_WIDE_LEVEL, calibrator.resolution)])
    size = calibrator.effective_size + 1
    shares = np.array([calibrator.highest_chance(level) for level in levels]).clip(1e-9, 0.999)
    return levels, betaincinv(shares * size + 1, (1 - shares) * size, 1 - SIGNIFICANCE / 4)


@dataclass
class DriftTest:
    """An e-process. A bet begins at each block k, with 1 / (k (k + 1)) of the stake, so a drift
    that comes after a year is seen nearly as soon as an early one. By Ville's inequality, the sum
    seldom reaches the bound however long a clean stream runs."""

    blocks: int = 0
    wealth: list[float] = field(default_factory=lambda: [0.0] * 2 * len(_GROWTH))

    def add(self, frozen: Array, null: tuple[Array, Array], dependence: float) -> None:
        levels, rates = null
        hits = is_flagged(frozen[:, None], levels).sum(axis=0)
        growth = _GROWTH[:, None]
        gain = hits * np.log(growth) - len(frozen) * np.log1p(rates * (growth - 1))
        self.blocks += 1
        staked = np.add(self.wealth, 1 / (self.blocks * (self.blocks + 1)))
        self.wealth = (staked * np.exp(gain.ravel() / dependence)).clip(max=1e100).tolist()

    @property
    def has_moved(self) -> bool:
        return math.fsum(self.wealth) / len(self.wealth) >= 2 / SIGNIFICANCE

    def start_again(self) -> None:
        self.wealth = [0.0] * len(self.wealth)


def moved_columns(model: Model, seen: Seen, alpha: float) -> list[Comparison]:
    """As a check of these inputs would name them, the most changed first."""
    count, profile = len(seen.scores), model.profile
    if not count or seen.points.shape[1] != len(profile.histograms):
        return []
    cells, tally = seen.points.astype(float), model.new_tally(levels_for(alpha))
    features = [np.zeros((count, len(each.mean))) for each in profile.latents]
    blamed, classes = np.full(count, "", object), np.zeros((count, 0))
    labels = np.zeros(count, int)
    tally.add(Observed(seen.frozen, blamed, cells, classes, features, seen.scores, labels, cells))
    found = [c for c in compare(model, tally) if c.test == "column" and c.fails(SIGNIFICANCE)]
    return sorted(found, key=lambda each: each.rank(SIGNIFICANCE))


def levels_of(seen: Seen, variables: Sequence[Variable]) -> dict[str, tuple[float, float]]:
    """Each column's median and standard deviation. Categories have no level that could move."""
    found = {}
    for variable, cells in zip(variables, seen.points.T, strict=False):
        filled = cells[np.isfinite(cells) & (not variable.categories)]
        found[variable.name] = (float(np.median(filled)), filled.std()) if len(filled) else (0, 0)
    return found
