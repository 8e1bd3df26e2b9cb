"""A package that adds a representation, a scorer, a kind and a source to oodit."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oodit.parts import (
    Batch,
    DefaultViews,
    Encoding,
    Kind,
    Partition,
    Records,
    Representation,
    Scorer,
    Source,
    fitted,
    option,
)


@dataclass(eq=False)
class Ranks(Representation):
    """Each value's rank among the training values of its column, from 0 to 1."""

    name = "ranks"

    columns: np.ndarray = fitted()

    def fit(self, batch, labels, seed):
        self.columns = np.sort(batch.flat.T, axis=1)

    def encode(self, batch):
        ranks = list(map(np.searchsorted, self.columns, batch.flat.T))
        return Encoding(np.column_stack(ranks) / self.columns.shape[1])


@dataclass(eq=False)
class FarthestColumn(Scorer):
    """The largest distance of any column from its median."""

    name = "farthest-column"
    symptom = "has a column far from its median"

    power: float = option(1.0, "raise the distance to this", low=0.1, high=10)

    medians: np.ndarray = fitted()

    def fit(self, training, labels, seed):
        self.medians = np.median(training.latent, axis=0)

    def score(self, encoding):
        return np.abs(encoding.latent - self.medians).max(axis=1) ** self.power


@dataclass(eq=False)
class Waveforms(Kind):
    """Rows that are sampled waves, of which only the spectrum matters."""

    name = "waveforms"
    reads = ("vectors",)

    samples: int

    @classmethod
    def fit(cls, source):
        return cls(source.first().items.shape[1])

    def prepare(self, records):
        return Batch.of(records, np.abs(np.fft.rfft(records.items, self.samples)))

    def example(self):
        return self.prepare(Records(np.zeros((1, self.samples))))

    def default_views(self, values, classes):
        return DefaultViews("waveforms", ["raw:knn"])


def open_tones(data, plan):
    """`tones://5/300` holds 300 waves of about 5 cycles each, in partitions of 100."""
    if not isinstance(data, str) or not data.startswith("tones://"):
        return None
    cycles, count = map(int, data.removeprefix("tones://").split("/"))

    def read(start, length):
        random = np.random.default_rng([cycles, count, start])
        angles = 2 * np.pi * (cycles * np.linspace(0, 1, 64) + random.random((length, 1)))
        yield Records(np.sin(angles) + random.normal(0, 0.1, angles.shape))

    lengths = {start: min(100, count - start) for start in range(0, count, 100)}
    partitions = [Partition(partial(read, *each), each[1]) for each in lengths.items()]
    return Source(data, "vectors", partitions)
