"""The known data's columns, classes and latents, and the same counts for other inputs."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from oodit.core import Array, Stateful
from oodit.model.accuracy import Answers
from oodit.model.profile.histogram import EMPTY, Histogram
from oodit.model.profile.kernel_mean import KernelMean
from oodit.model.profile.variation import Variation


@dataclass
class Observed:
    """What a check needs of some records. `p_values` and `blamed` cover all of them, and the rest
    the readable ones."""

    p_values: Array
    #: The column at fault, for those flags that were explained. The others have "".
    blamed: Array
    #: (inputs, variables)
    cells: Array
    #: (inputs, classes)
    probabilities: Array
    #: One for each `KernelMean`.
    features: list[Array]
    scores: Array
    #: Class numbers, as `class_numbers` gives them.
    labels: Array
    #: See `Columns.moving_cells`.
    moving: Array

    @property
    def readable_p_values(self) -> Array:
        return np.asarray(self.p_values[~np.isnan(self.p_values)])

    def answers(self) -> Answers:
        return Answers.of(self.probabilities, self.scores, self.cells)

    @staticmethod
    def join(pieces: list["Observed"]) -> "Observed":
        readable = [piece for piece in pieces if len(piece.cells)] or pieces[:1]
        return Observed(
            np.concatenate([piece.p_values for piece in pieces]),
            np.concatenate([piece.blamed for piece in pieces]),
            np.concatenate([piece.cells for piece in readable]),
            np.concatenate([piece.probabilities for piece in readable]),
            [np.concatenate(each) for each in zip(*(p.features for p in readable), strict=True)],
            np.concatenate([piece.scores for piece in readable]),
            np.concatenate([piece.labels for piece in readable]),
            np.concatenate([piece.moving for piece in readable]),
        )

    def take(self, is_wanted: Array) -> "Observed":
        rows = is_wanted[~np.isnan(self.p_values)]
        return Observed(
            self.p_values[is_wanted],
            self.blamed[is_wanted],
            self.cells[rows],
            self.probabilities[rows],
            [each[rows] for each in self.features],
            self.scores[rows],
            self.labels[rows],
            self.moving[rows],
        )


@dataclass(eq=False)
class DataProfile(Stateful):
    #: One for each of the schema's variables.
    histograms: list[Histogram]
    #: The summed probabilities of each class. Unlike the winners, they are about the same for
    #: inputs that the classifier learnt from as for new ones.
    classes: Array
    latents: list[KernelMean]
    readable: float
    unreadable: float
    class_variation: Variation | None = None
    flag_variation: Variation | None = None

    def mixed(self, tally: "Tally", share: float) -> "DataProfile":
        """With those inputs as that share of the known ones."""

        def blend(old: Array, count: float, sums: Array) -> Array:
            old = np.pad(old, (0, len(sums) - len(old)))
            return np.asarray((1 - share) * old / (count or 1) + share * sums / tally.readable)

        def size(old: float) -> float:
            """Of a random sample that is as precise as the mixture."""
            return 1 / ((1 - share) ** 2 / (old or 1) + share**2 / tally.readable)

        def counts(old: Array, new: Array) -> Array:
            return blend(old, old.sum(), new) * size(old.sum())

        def mean(old: float | None, total: float, filled: float) -> float | None:
            return old if old is None or not filled else (1 - share) * old + share * total / filled

        return replace(
            self,
            histograms=[
                replace(
                    old,
                    counts=counts(old.counts, new),
                    mean=mean(old.mean, total, new[:EMPTY].sum()),
                )
                for old, new, total in zip(self.histograms, tally.counts, tally.totals, strict=True)
            ],
            classes=counts(self.classes, tally.classes),
            latents=[
                replace(old, mean=blend(old.mean, 1, sums), count=size(old.count))
                for old, sums in zip(self.latents, tally.sums, strict=True)
            ],
        )


class Tally:
    """Running counts, in the bins of a profile. Its size does not grow with them."""

    def __init__(self, profile: DataProfile, classes: int, levels: Array) -> None:
        self._histograms = profile.histograms
        self.readable = self.unreadable = 0
        #: How many p-values are at most each level.
        self.levels, self.flagged = levels, np.zeros(len(levels), np.int64)
        self.blamed = Counter[str]()
        self.counts = [np.zeros(len(histogram)) for histogram in self._histograms]
        self.lowest = np.full(len(self.counts), np.inf)
        self.highest = -self.lowest
        self.totals = np.zeros(len(self.counts))
        self.classes = np.zeros(classes if len(profile.classes) else 0)
        self.sums = [np.zeros(len(each.mean)) for each in profile.latents]

    def __len__(self) -> int:
        return self.readable + self.unreadable

    def add(self, observed: Observed) -> None:
        self.readable += len(observed.cells)
        self.unreadable += len(observed.p_values) - len(observed.cells)
        self.flagged += (observed.p_values[:, None] <= self.levels).sum(axis=0)
        self.blamed.update(filter(None, observed.blamed))
        if not len(observed.cells):
            return
        columns = zip(self.counts, self._histograms, observed.cells.T, strict=True)
        for counts, histogram, cells in columns:
            counts += histogram.count(cells)
        self.totals += observed.cells.sum(0, np.float64, where=np.isfinite(observed.cells))
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(observed.moving))
        self.highest = np.fmax(self.highest, np.fmax.reduce(observed.moving))
        self.classes[: observed.probabilities.shape[1]] += observed.probabilities.sum(axis=0)
        for sums, features in zip(self.sums, observed.features, strict=True):
            sums += features.sum(axis=0, dtype=np.float64)

    def absorb(self, other: "Tally") -> None:
        """As if it had seen those inputs too."""
        self.readable += other.readable
        self.unreadable += other.unreadable
        self.blamed += other.blamed
        self.lowest = np.fmin(self.lowest, other.lowest)
        self.highest = np.fmax(self.highest, other.highest)
        self.totals += other.totals
        self.flagged += other.flagged
        self.classes += other.classes
        for ours, theirs in zip(self.counts + self.sums, other.counts + other.sums, strict=True):
            ours += theirs
