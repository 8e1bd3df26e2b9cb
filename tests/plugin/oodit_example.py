"""A package that adds a representation and a scorer to oodit."""

from dataclasses import dataclass

import numpy as np

from oodit.parts import Encoding, Representation, Scorer, fitted, option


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
