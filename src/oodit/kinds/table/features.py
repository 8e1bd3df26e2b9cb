"""From a table's values to vectors in which distance means something.

This learns from data, so it is fitted with the views: a category met only among the calibration
rows is as new to it as one that arrives later.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oodit.core import Array, Features
from oodit.numerics.geometry.scaling import Scaling, as_latent
from oodit.numerics.normal_scores import LONG_TAIL

#: A column's commonest categories get an axis each. The others share one.
_OWN_AXES = 32
#: Categories that would need more axes than the first share as many as the second.
_MOST_AXES, _SHARED_AXES = 512, 128


@dataclass(eq=False)
class TableFeatures(Features):
    """The features, in order: each varying number in standard deviations; a mark for each number
    that was ever missing; the categories; one count of things that the training rows never did.

    A mark or a category counts `sqrt(-log share)`, so that rarer is farther.
    """

    #: Positions of the number and date columns, and for each of them:
    ordered: Array
    centre: Array
    #: 0 for a constant column, which has no feature of its own.
    scale: Array
    #: 0 for a column that was never missing.
    missing_weight: Array
    #: Whether the training rows held a word in it.
    had_words: Array
    #: Positions of the category columns, and for each a table by code, whose last entry is for
    #: unseen values: the feature that the code sets, and to what.
    categorical: Array
    axes: list[Array]
    weights: list[Array]
    #: What a thing never seen counts.
    novelty: float
    #: If not 0, all the categories are added up, with random signs, on this many axes. That keeps
    #: distances about as they were (Weinberger et al. 2009).
    shared_axes: int = 0

    @classmethod
    def fit(cls, values: Array, vocabulary_sizes: list[int]) -> "TableFeatures":
        """`vocabulary_sizes` is 0 for a number or date column."""
        rows, sizes = len(values), np.array(vocabulary_sizes)
        ordered, categorical = np.flatnonzero(sizes == 0), np.flatnonzero(sizes)
        numbers = values[:, ordered]
        present = np.isfinite(numbers)
        missing = 1 - present.sum(axis=0) / rows
        centre, scale = Scaling.of_present(numbers, present)
        lowest = numbers.min(axis=0, where=present, initial=np.inf)
        is_constant = lowest == numbers.max(axis=0, where=present, initial=-np.inf)
        centre[is_constant], scale[is_constant] = lowest[is_constant], 0
        axes, weights = [], []
        for column in categorical:
            counts = np.bincount(values[:, column].astype(int), minlength=sizes[column] + 1)
            # Good-Turing: new values will be about as common as those seen exactly once. Where
            # that is often, those stand in for them, and a new value is nothing out of range.
            once = counts == 1
            fresh = (int(once.sum()) + 0.5) / (rows + 1)
            counts[once & (once.sum() > max(1, LONG_TAIL * rows))] = 0
            rank = np.argsort(np.argsort(-counts, kind="stable"), kind="stable")
            seen = min(int(np.count_nonzero(counts)), _OWN_AXES + 1)
            axes.append(np.where(counts > 0, np.minimum(rank, _OWN_AXES), seen))
            weights.append(np.sqrt(-np.log(np.where(counts > 0, counts / rows, fresh))))
        missing_weight = np.sqrt(-np.log(np.where(missing > 0, missing, 1)))
        had_words = np.asarray(np.isinf(values[:, ordered]).any(axis=0))
        novelty = float(np.sqrt(np.log(2 * rows + 2)))
        features = cls(
            ordered, centre, scale, missing_weight, had_words, categorical, axes, weights, novelty
        )
        if sum(each[-1] + 1 for each in axes) > _MOST_AXES:
            features._share_axes()
        return features

    def _share_axes(self) -> None:
        random = np.random.default_rng(0)
        self.shared_axes = _SHARED_AXES
        for axes, weights in zip(self.axes, self.weights, strict=True):
            weights *= random.choice([-1, 1], _OWN_AXES + 2)[axes]
            axes[:] = random.permutation(_SHARED_AXES)[axes]

    @cached_property
    def needs_float64(self) -> Array:
        """Whether float32 would blur each ordered column."""
        return np.asarray((self.scale > 0) & (1e3 * self.scale < np.abs(self.centre)))

    @cached_property
    def _is_plain(self) -> bool:
        """Whether every ordered column varies and was always filled."""
        return bool(self.scale.all() and not self.missing_weight.any())

    def apply(self, values: Array) -> Array:
        blocks, never = self._number_blocks(values.take(self.ordered, axis=1))
        blocks.append(np.zeros((len(values), self.shared_axes)))
        for column, axes, weights in zip(self.categorical, self.axes, self.weights, strict=True):
            codes = values[:, column].astype(int)
            if not self.shared_axes:
                blocks.append(np.zeros((len(values), axes[-1] + 1)))
            blocks[-1][np.arange(len(values)), axes[codes]] += weights[codes]
        return as_latent(np.concatenate([*blocks, never], axis=1))

    def _number_blocks(self, numbers: Array) -> tuple[list[Array], Array]:
        """Their own features, and the last one."""
        # So that 9.4 takes one branch of a tree, whether it was stored in 32 bits or in 64.
        numbers = np.where(self.needs_float64, numbers, numbers.astype(np.float32))
        present = np.isfinite(numbers)
        if self._is_plain and present.all():
            return [(numbers - self.centre) / self.scale], np.zeros((len(numbers), 1))
        varies, gappy = self.scale > 0, self.missing_weight > 0
        offset = np.where(present, numbers - self.centre, 0)
        never = (
            (~varies & (np.abs(offset) > 1e-6 * np.abs(self.centre)))
            | (~present & ~gappy)
            | (np.isinf(numbers) & ~self.had_words)
        )
        blocks = [
            offset[:, varies] / self.scale[varies],
            (~present * self.missing_weight)[:, gappy],
        ]
        return blocks, self.novelty * np.sqrt(never.sum(axis=1, keepdims=True))
