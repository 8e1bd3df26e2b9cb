"""From a table's values to vectors in which distance means something.

This learns from data, so it is fitted with the views: a category met only among the calibration
rows is as new to it as one that arrives later.
"""

from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.data.schema import Features
from oodit.numerics.geometry.scaling import Scaling, as_latent, column_scales

#: A column's commonest categories get an axis each. The others share one.
_OWN_AXES = 32
_LONG_TAIL = 0.02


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

    @classmethod
    def fit(cls, values: Array, vocabulary_sizes: list[int]) -> "TableFeatures":
        """`vocabulary_sizes` is 0 for a number or date column."""
        rows, sizes = len(values), np.array(vocabulary_sizes)
        ordered, categorical = np.flatnonzero(sizes == 0), np.flatnonzero(sizes)
        centre, scale, missing = np.zeros((3, len(ordered)))
        for place, column in enumerate(ordered):
            finite = values[np.isfinite(values[:, column]), column]
            missing[place] = 1 - len(finite) / rows
            if len(finite):
                varies = finite.max() > finite.min()
                centre[place] = finite.mean() if varies else finite[0]
                scale[place] = column_scales(finite[:, None])[0] if varies else 0
        axes, weights = [], []
        for column in categorical:
            counts = np.bincount(values[:, column].astype(int), minlength=sizes[column] + 1)
            # Good-Turing: new values will be about as common as those seen exactly once. Where
            # that is often, those stand in for them, and a new value is nothing out of range.
            once = counts == 1
            fresh = (int(once.sum()) + 0.5) / (rows + 1)
            counts[once & (once.sum() > max(1, _LONG_TAIL * rows))] = 0
            rank = np.argsort(np.argsort(-counts, kind="stable"), kind="stable")
            seen = min(int(np.count_nonzero(counts)), _OWN_AXES + 1)
            axes.append(np.where(counts > 0, np.minimum(rank, _OWN_AXES), seen))
            weights.append(np.sqrt(-np.log(np.where(counts > 0, counts / rows, fresh))))
        missing_weight = np.sqrt(-np.log(np.where(missing > 0, missing, 1)))
        had_words = np.asarray(np.isinf(values[:, ordered]).any(axis=0))
        novelty = float(np.sqrt(np.log(2 * rows + 2)))
        return cls(
            ordered, centre, scale, missing_weight, had_words, categorical, axes, weights, novelty
        )

    @property
    def needs_float64(self) -> Array:
        """Whether float32 would blur each ordered column."""
        return np.asarray((self.scale > 0) & (1e3 * self.scale < np.abs(self.centre)))

    def scaling(self) -> Scaling:
        return Scaling(self.centre, self.scale)

    def apply(self, values: Array) -> Array:
        numbers = values[:, self.ordered]
        # So that 9.4 takes one branch of a tree, whether it was stored in 32 bits or in 64.
        numbers = np.where(self.needs_float64, numbers, numbers.astype(np.float32))
        present, varies, gappy = np.isfinite(numbers), self.scale > 0, self.missing_weight > 0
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
        for column, axes, weights in zip(self.categorical, self.axes, self.weights, strict=True):
            codes = values[:, column].astype(int)
            blocks.append(np.zeros((len(values), axes[-1] + 1)))
            blocks[-1][np.arange(len(values)), axes[codes]] = weights[codes]
        blocks.append(self.novelty * np.sqrt(never.sum(axis=1, keepdims=True)))
        return as_latent(np.concatenate(blocks, axis=1))
