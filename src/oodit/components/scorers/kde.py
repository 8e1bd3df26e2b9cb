from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.base import Scorer
from oodit.components.scorers.reference import MAX_REFERENCE, reference_rows
from oodit.data.encoding import Encoding
from oodit.numerics.geometry.density import log_density, usual_bandwidth
from oodit.state import fitted


@dataclass(eq=False)
class Kde(Scorer):
    """The negative log of a Gaussian kernel density estimate.

    -log mean of N(z; z_i, bandwidth^2 I) over the training inputs.
    """

    name = "kde"
    symptom = "lies where known inputs are sparse"
    stores_examples = True

    bandwidth: float | None = option(None, "in the latent's units; auto: Scott's rule", 1e-12, 1e12)
    max_reference: int = option(MAX_REFERENCE, "keep at most this many training inputs", 1)

    points: Array = fitted()
    kernel_width: float = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        # Without labels, which would tilt the sample, and so the density, towards rare classes.
        self.points = training.latent[reference_rows(len(training), None, self.max_reference, seed)]
        self.kernel_width = self.bandwidth or usual_bandwidth(self.points)

    def score(self, encoding: Encoding) -> Array:
        return np.negative(log_density(encoding.latent, self.points, self.kernel_width))
