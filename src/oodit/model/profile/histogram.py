"""One column's cells, counted in bins that the fit chose."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful
from oodit.kinds.abilities import Variable
from oodit.model.profile.variation import Order, Variation
from oodit.numerics.series.trailing import longest_run

#: The last two bins: empty cells, and cells that do not hold what their column does.
EMPTY, WRONG_TYPE = -2, -1
_QUANTILES = [0, 0.01, 0.03, *np.arange(1, 12) / 12, 0.97, 0.99, 1]
_RECURRING = 0.05
_MOST_CATEGORIES = 250
#: Only the commonest categories are asked how much they vary.
_MOST_WATCHED = 16


@dataclass(eq=False)
class Histogram(Stateful):
    """A quantity has a bin below each cut, and one above them all. A category's first bin is for
    the rare and the new, and each next one has a code."""

    #: The known value that each cut lies beside; or codes, the commonest first.
    edges: Array
    #: Rising. None for categories. They miss their edges by a little, so that 9.4 falls into one
    #: bin whether it was stored in 32 bits or in 64.
    cuts: Array | None
    counts: Array
    #: Of the values, and of the share of cells that have none.
    variation: Variation | None = None
    gap_variation: Variation | None = None
    #: The share of the filled cells that count as rare only because new rows would be.
    moved: float = 0.0
    #: Of a quantity's filled cells.
    mean: float | None = None
    #: The most known inputs in a row that held one value.
    longest_run: float | None = None

    @classmethod
    def fit(cls, cells: Array, variable: Variable, order: Order | None) -> "Histogram":
        is_filled = np.isfinite(cells)
        if variable.categories:
            histogram = cls._of_codes(cells, len(variable.categories))
        else:
            histogram = cls._of_quantities(cells)
        values = cells[is_filled].astype(np.float64)
        histogram.mean = float(values.mean()) if len(values) and not variable.categories else None
        histogram.longest_run = longest_run(values)
        if order is not None:
            in_order = values[np.argsort(order.places[is_filled], kind="stable")]
            histogram.longest_run = longest_run(in_order) * order.total / len(cells)
            bins = histogram.bins(cells[is_filled])[:, None]
            watched = np.arange(len(histogram.edges) + 1)
            events = bins == watched[:_MOST_WATCHED] if variable.categories else bins <= watched
            histogram.variation = Variation.fit(events, order.take(np.flatnonzero(is_filled)))
            histogram.gap_variation = Variation.fit(is_filled[:, None], order)
        return histogram

    @classmethod
    def _of_quantities(cls, cells: Array) -> "Histogram":
        rising = np.sort(cells[np.isfinite(cells)]).astype(np.float64)
        rising = rising if len(rising) else np.zeros(1)
        edges = np.unique(rising[(np.array(_QUANTILES) * (len(rising) - 1)).astype(int)])
        first, after = (np.searchsorted(rising, edges, side) for side in ("left", "right"))
        padded = np.concatenate([[-np.inf], rising, [np.inf]])
        room = np.minimum(edges - padded[first], padded[after + 1] - edges)
        margins = np.minimum(1e-6 * np.abs(edges) + 1e-30, room / 3)
        # A value that recurs gets a bin to itself, so that even a small shift of it shows.
        is_alone = (first == 0) | (after - first > max(1, _RECURRING * len(rising)))
        cuts = np.concatenate([(edges - margins)[is_alone], edges + margins])
        order = np.argsort(cuts, kind="stable")
        histogram = cls(np.concatenate([edges[is_alone], edges])[order], cuts[order], np.zeros(0))
        histogram.counts = histogram.count(cells)
        return histogram

    @classmethod
    def _of_codes(cls, cells: Array, vocabulary: int) -> "Histogram":
        sizes = np.bincount(cells[cells >= 0].astype(int), minlength=vocabulary)
        ranked = np.argsort(-sizes, kind="stable")
        rare = max(1, sizes[ranked[_MOST_CATEGORIES]] if vocabulary > _MOST_CATEGORIES else 0)
        histogram = cls(ranked[sizes[ranked] > rare], None, np.zeros(0))
        counts = histogram.count(cells)
        # Good-Turing: a row stands for a new one, so it counts as rare if its category would be so
        # without it. Or else a large batch would always hold too many rare categories.
        if common := counts[1:EMPTY].sum():
            moved = min(sizes[sizes == rare + 1].sum(), common / 2)
            counts[1:EMPTY] *= 1 - moved / common
            counts[0] += moved
            histogram.moved = float(moved / counts[:EMPTY].sum())
        histogram.counts = counts
        return histogram

    def expected(self, new: Array) -> Array:
        """The known counts to compare these with. A batch may hold training rows, whose categories
        are not new, so it may have as few rare ones as the training data itself."""
        counts, filled = self.counts.copy(), self.counts[:EMPTY].sum()
        if self.moved and new[:EMPTY].any() and (common := filled - counts[0]):
            lacking = counts[0] - filled * new[0] / new[:EMPTY].sum()
            back = np.clip(lacking, 0, self.moved * filled)
            counts[1:EMPTY] *= 1 + back / common
            counts[0] -= back
        return counts

    def __len__(self) -> int:
        return len(self.edges) + 3

    def after_load(self) -> None:
        if self.counts.shape != (len(self),):
            raise ValueError("a histogram's counts do not match its bins")

    def bins(self, cells: Array) -> Array:
        if self.cuts is not None:
            found = np.searchsorted(self.cuts, cells)
        else:
            table = np.zeros(self.edges.max(initial=0) + 2, np.int64)
            table[self.edges] = 1 + np.arange(len(self.edges))
            found = table[np.nan_to_num(cells).clip(-1, len(table) - 1).astype(int)]
        found[np.isnan(cells)], found[np.isinf(cells)] = len(self) + EMPTY, len(self) + WRONG_TYPE
        return found

    def count(self, cells: Array) -> Array:
        return np.bincount(self.bins(cells), minlength=len(self)).astype(np.float64)
