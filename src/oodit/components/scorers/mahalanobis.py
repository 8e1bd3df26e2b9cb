from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.scorers.base import Scorer
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import as_latent
from oodit.numerics.geometry.subspace import Whitening
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.numerics.wild_values import ordinary_rows
from oodit.state import fitted


@dataclass(eq=False)
class Mahalanobis(Scorer):
    """The distance to the nearest class mean, in standard deviations.

    One covariance for all classes (Lee et al. 2018), shrunk by Ledoit and Wolf's rule. Without
    labels there is one class.
    """

    name = "mahalanobis"
    exportable = True
    symptom = "far from the centre of every known class"

    whitening: Whitening = fitted()
    means: Neighbours = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        self.whitening = Whitening.fit(training.latent, labels)
        classes = np.zeros(len(training), int) if labels is None else labels
        members = (training.latent[classes == label] for label in np.unique(classes))
        means = np.array([each[ordinary_rows(each)].mean(axis=0, dtype=float) for each in members])
        self.means = Neighbours(as_latent(self.whitening.apply(means)))

    def score(self, encoding: Encoding) -> Array:
        return self.means.nearest(as_latent(self.whitening.apply(encoding.latent)), 1)[0][:, 0]

    def score_graph(self, encoding: GraphEncoding) -> Value:
        points = graphs.as_latent(graphs.whiten(self.whitening, encoding.latent))
        return graphs.nearest(self.means, points, 1)[0].last_column()
