"""P-values that follow a stream, once its normal has moved from that of the fit.

It can only excuse. Of the inputs that the fit flags, it keeps those that are also the strangest
among the recent ones: by the fit's score, or by the distance to the nearest of them. That distance
still tells inputs apart when the drift has drowned the score.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.core import Array, is_flagged
from oodit.numerics.geometry.neighbours import Neighbours

#: The reference holds so many inputs, and takes in new ones a block at a time.
WINDOW, BLOCK = 1024, 64
_MOST_AXES, _RIDGE = 128, 1e-3
#: In standard deviations: where an empty cell lies, and the farthest that any cell can.
_EMPTY, _FARTHEST = 3.0, 1e6
#: Categories are spread around two circles by these angles, so that any two lie apart.
_ANGLES = (2.399963, 4.442883)
#: The logarithm of the caution moves by this for each flag too many, up to a limit.
_STEP, _MOST_CAUTION = 0.02, 2.0


class Seen(NamedTuple):
    """Readable inputs of a stream, in its order."""

    #: Of each in the stream.
    positions: Array
    scores: Array
    frozen: Array
    #: (inputs, width): a row's cells, or else a latent.
    points: Array
    #: To the nearest recent input, when each one came. NaN if the reference was not in use.
    distances: Array
    #: As judged; and that of the input before it in its series, or NaN.
    p_values: Array
    previous: Array
    #: The episode that keeps each out of the reference, or 0.
    holders: Array

    def take(self, rows: Array | slice) -> "Seen":
        return Seen(*(each[rows] for each in self))

    @staticmethod
    def latest(*pieces: "Seen | None") -> "Seen":
        """The last `WINDOW` of them all. At least one is given."""
        columns = zip(*filter(None, pieces), strict=True)
        return Seen(*(np.concatenate(each)[-WINDOW:] for each in columns))


class Whitening(NamedTuple):
    """Makes the recent inputs equally wide in each direction, so that a broken relation shows."""

    is_category: Array
    centre: Array
    scale: Array
    matrix: Array

    @classmethod
    def fit(cls, points: Array, is_category: Array) -> Self:
        numbers = _numbers(points, is_category)
        is_filled = np.isfinite(numbers)
        means = numbers.sum(axis=0, where=is_filled) / np.maximum(is_filled.sum(axis=0), 1)
        rising = np.sort(np.where(is_filled, numbers, means), axis=0)
        edge = len(rising) // 50
        tame = rising.clip(rising[edge], rising[-1 - edge])
        centre = tame.mean(axis=0)
        scale = tame.std(axis=0) + 1e-6 * np.abs(centre) + 1e-12
        scale[len(scale) - 4 * is_category.sum() :] = 1
        axes = np.eye(len(scale), min(len(scale), _MOST_AXES))
        if len(scale) > _MOST_AXES:
            axes = np.random.default_rng(0).normal(0, len(scale) ** -0.5, axes.shape)
        # A few anomalies among them must not widen it.
        placed = cls(is_category, centre, scale, axes).standardised(points).clip(-4, 4) @ axes
        variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(placed.T, bias=True)))
        return cls(is_category, centre, scale, axes @ vectors / np.sqrt(variances + _RIDGE))

    def standardised(self, points: Array) -> Array:
        scaled = (_numbers(points, self.is_category) - self.centre) / self.scale
        return np.where(np.isnan(scaled), _EMPTY, scaled.clip(-_FARTHEST, _FARTHEST))

    def apply(self, points: Array) -> Array:
        return np.asarray(self.standardised(points) @ self.matrix, np.float32)


def _numbers(points: Array, is_category: Array) -> Array:
    """The quantities, and then four coordinates for each category."""
    codes = np.nan_to_num(points[:, is_category].astype(float), False, -2, -3, -3)
    angles = np.hstack([angle * codes for angle in _ANGLES])
    return np.column_stack([points[:, ~is_category], np.cos(angles), np.sin(angles)])


@dataclass(frozen=True, eq=False)
class AdaptiveReference:
    recent: Seen
    is_category: Array
    alpha: float
    #: The logarithm of a factor on each p-value. It grows while too many are flagged, which holds
    #: the rate where inputs come in runs (adaptive conformal inference, Gibbs and Candès 2021).
    caution: float = 0.0

    @classmethod
    def of(cls, recent: Seen, is_category: Array, alpha: float, caution: float = 0.0) -> Self:
        """Each input's distance is measured anew, to those of the other blocks."""
        from scipy.spatial.distance import cdist

        whitening = Whitening.fit(recent.points, is_category)
        placed, blocks = whitening.apply(recent.points), recent.positions // BLOCK
        is_near = blocks[:, None] == blocks if np.ptp(blocks) else np.eye(len(blocks), dtype=bool)
        distances = np.where(is_near, _FARTHEST, cdist(placed, placed)).min(axis=1)
        return cls(recent._replace(distances=distances), is_category, alpha, caution)

    def after(self, block: Seen) -> Self:
        excess = float((is_flagged(block.p_values, self.alpha) - self.alpha).sum())
        caution = min(max(self.caution + _STEP * excess, 0.0), _MOST_CAUTION)
        return replace(self, recent=Seen.latest(self.recent, block), caution=caution)

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening.fit(self.recent.points, self.is_category)

    @property
    def resolution(self) -> float:
        """An input with so small a p-value is stranger than all the recent ones."""
        return float(self._calibrator.resolution * np.exp(self.caution))

    def distances(self, points: Array) -> Array:
        return np.asarray(self._search.nearest(self.whitening.apply(points), 1)[0][:, 0])

    def p_values(self, seen: Seen) -> Array:
        """None is under the fit's own."""
        ranks = self._calibrator.p_values(self._strangeness(seen)) * np.exp(self.caution)
        return np.asarray(np.maximum(seen.frozen, ranks.clip(max=1)))

    def are_ordinary(self, scores: Array) -> Array:
        """Whether the fit's score is no higher than those of many recent inputs."""
        middle, high = self._quantiles[0]
        return np.asarray(scores <= high + max(high - middle, 0.1 * abs(high)))

    @cached_property
    def _search(self) -> Neighbours:
        return Neighbours(self.whitening.apply(self.recent.points))

    @cached_property
    def _calibrator(self) -> FixedCalibrator:
        return FixedCalibrator.fit([self._strangeness(self.recent)], "forward")

    @cached_property
    def _quantiles(self) -> Array:
        """The median and the ninth decile, of the scores and of the distances."""
        rising = np.sort([self.recent.scores, self.recent.distances])
        return rising[:, [rising.shape[1] // 2, 9 * rising.shape[1] // 10]]

    def _strangeness(self, seen: Seen) -> Array:
        middle, high = self._quantiles.T
        excess = np.column_stack([seen.scores, seen.distances]) - middle
        excess /= high - middle + 1e-9 * np.abs(middle) + 1e-12
        both = np.square(np.log1p(excess.clip(min=0))).sum(axis=1)
        return np.where(is_flagged(seen.frozen, self.alpha), both, -seen.frozen)
