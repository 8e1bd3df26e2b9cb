from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.scorers.base import required
from oodit.components.scorers.mahalanobis import Mahalanobis
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.scaling import as_latent
from oodit.numerics.geometry.subspace import Whitening, spectrum
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.state import fitted


@dataclass(eq=False)
class RelativeMahalanobis(Mahalanobis):
    """How much better one Gaussian over all the inputs fits than the nearest class does.

    The squared Mahalanobis distance to the nearest class, minus that to the mean of everything
    (Ren et al. 2021). Directions in which the classes do not differ cancel out.
    """

    name = "relative-mahalanobis"
    needs = frozenset({"labels"})
    symptom = "no closer to any one class than to known inputs in general"

    #: Of the space that `whitening` gives.
    background: Whitening = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        # The overall covariance is that within the classes plus that between them. Estimated
        # apart, the two would be shrunk unequally, and on few inputs nothing would cancel.
        sizes = np.unique(required(labels), return_counts=True)[1]
        means = self.means.reference.astype(np.float64)
        centre = np.average(means, axis=0, weights=sizes)
        between, directions = spectrum((means - centre) * np.sqrt(sizes / sizes.mean())[:, None])
        self.background = Whitening(
            centre, np.ascontiguousarray(directions), (1 + between) ** -0.5, 1.0
        )

    def score(self, encoding: Encoding) -> Array:
        points = as_latent(self.whitening.apply(encoding.latent))
        nearest = points - self.means.reference[self.means.nearest(points, 1)[1][:, 0]].astype(
            float
        )
        overall = self.background.apply(points)
        difference: Array = np.square(nearest).sum(axis=1) - np.square(overall).sum(axis=1)
        return difference

    def score_graph(self, encoding: GraphEncoding) -> Value:
        points = graphs.as_latent(graphs.whiten(self.whitening, encoding.latent))
        nearest = graphs.nearest(self.means, points, 1)[0].last_column()
        return nearest * nearest - graphs.whiten(self.background, points).reduce("SumSquare")
