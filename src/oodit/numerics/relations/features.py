"""A table's cells as what trees can split on, and as what they are to predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oodit.core import Array, Stateful
from oodit.numerics.geometry.scaling import Scaling
from oodit.numerics.geometry.subspace import spectrum
from oodit.numerics.relations.screening import MOST_LEVELS, column_axes
from oodit.numerics.wild_values import is_tame, tame_limits

#: Standardised numbers are clipped here. As a feature, a gap lies below them all.
FARTHEST, GAP = 1e6, -1e7
#: A category becomes this many features.
EMBEDDING_WIDTH = 3
_DESCRIBING_AXES = 64
#: A linear prediction must leave at most this share of the error. Otherwise it only adds noise.
_WORTHWHILE = 0.8


@dataclass(eq=False)
class RelationFeatures(Stateful):
    """Targets come in the order of `columns`: the numbers, then the categories.

    A number's target is what a linear prediction from the other numbers leaves over, since trees
    are poor at sums. A category's features are the leading directions in which its rows differ
    from the others, so that one cut can part the zones of one borough from all the rest.
    """

    numbers: Array
    centre: Array
    scale: Array
    #: Beyond these `tame_limits`, a value counts as a gap.
    limits: Array
    #: (numbers, numbers), with a zero diagonal.
    slopes: Array
    categories: Array
    #: Where each column starts in the next two. Its first and last entries are for new codes.
    starts: Array
    embedding: Array
    shares: Array

    @classmethod
    def fit(cls, cells: Array, is_category: Array, columns: Array) -> "RelationFeatures":
        numbers, categories = columns[~is_category[columns]], columns[is_category[columns]]
        values = cells[:, numbers].astype(np.float64)
        limits = tame_limits(values)
        present = is_tame(values, limits)
        centre, scale = Scaling.of_present(values, present)
        slopes = _slopes(
            np.where(present, (values - centre) / scale, 0), np.asarray(present.all(axis=1))
        )
        tables = _category_tables(cells[:, columns], is_category[columns])
        return cls(numbers, centre, scale, limits, slopes, categories, *tables)

    @cached_property
    def columns(self) -> Array:
        return np.concatenate([self.numbers, self.categories])

    @property
    def owners(self) -> Array:
        """For each feature, its place in `columns`."""
        widths = [1] * len(self.numbers) + [EMBEDDING_WIDTH] * len(self.categories)
        return np.repeat(np.arange(len(widths)), widths)

    def apply(self, cells: Array) -> tuple[Array, Array, Array]:
        """The features; the targets, with NaN for a gap; and each category's known share."""
        values = cells.take(self.numbers, axis=1)
        present = is_tame(values, self.limits)
        features = standard = ((values - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)
        if has_gaps := not present.all():
            features, standard = np.where(present, standard, GAP), np.where(present, standard, 0)
        targets = (standard - standard @ self.slopes).astype(np.float32)
        if has_gaps:
            targets[~present] = np.nan
        if not len(self.categories):
            return features.astype(np.float32), targets, np.zeros((len(cells), 0))
        codes = cells[:, self.categories]
        entries = np.minimum(codes.astype(np.int64) + 1 + self.starts[:-1], self.starts[1:] - 1)
        embedded = self.embedding[entries].reshape(len(cells), -1)
        return (
            np.concatenate([features, embedded], axis=1, dtype=np.float32),
            np.concatenate([targets, codes], axis=1, dtype=np.float32),
            self.shares[entries],
        )

    def number_for(self, cells: Array, places: Array, targets: Array) -> Array:
        """For each row, the value of the number at that place which would give that target."""
        values = cells[:, self.numbers]
        standard = np.where(is_tame(values, self.limits), (values - self.centre) / self.scale, 0)
        linear = np.einsum("ij,ji->i", standard, self.slopes[:, places])
        return np.asarray((linear + targets) * self.scale[places] + self.centre[places])


def _slopes(standard: Array, is_complete: Array) -> Array:
    """Ridge regressions of each column on the others, all from one inverse."""
    width = standard.shape[1]
    if is_complete.sum() >= 10 * width > 0:  # filled gaps would blur an exact sum
        standard = standard[is_complete]
    centred = standard - standard.mean(axis=0)
    ridge = 1e-5 + 5 * (width / len(centred)) ** 4  # next to nothing, unless rows are few
    precision = np.linalg.inv(centred.T @ centred / len(centred) + ridge * np.eye(width))
    slopes = np.eye(width) - precision / np.diag(precision)
    left = np.abs(centred - centred @ slopes).mean(axis=0)
    return np.asarray(slopes * (left < _WORTHWHILE * np.abs(centred).mean(axis=0)))


def _category_tables(cells: Array, is_category: Array) -> tuple[Array, Array, Array]:
    embeddings, shares = [np.zeros((0, EMBEDDING_WIDTH))], [np.zeros(0)]
    if is_category.any():
        axes, owners = column_axes(cells, is_category, MOST_LEVELS)
        for place in np.flatnonzero(is_category):
            entries = cells[:, place].astype(np.int64) + 1
            counts = np.append(np.bincount(entries), 0)
            embeddings.append(_embedding(entries, counts, axes, owners != place))
            shares.append((counts + 0.5) / len(cells))
    starts = np.cumsum([len(each) for each in shares])
    return starts, np.concatenate(embeddings, dtype=np.float32), np.concatenate(shares)


def _embedding(entries: Array, counts: Array, axes: Array, describing: Array) -> Array:
    from scipy.sparse import csr_array

    ones, rows = np.ones(len(entries), np.float32), np.arange(len(entries))
    sums = (csr_array((ones, (entries, rows)), (len(counts), len(rows))) @ axes)[:, describing]
    means = sums / (counts[:, None] + 1)  # shrunk, so that a rare category is near the middle
    weighted = means * np.sqrt(counts)[:, None]
    telling = np.argsort(-np.square(weighted).sum(axis=0), kind="stable")[:_DESCRIBING_AXES]
    embedding = np.zeros((len(counts), EMBEDDING_WIDTH))
    if len(telling):
        directions = spectrum(weighted[:, telling])[1][:, : np.count_nonzero(counts) - 1]
        directions = directions[:, :EMBEDDING_WIDTH]
        embedding[:, : directions.shape[1]] = means[:, telling] @ directions
    return embedding
