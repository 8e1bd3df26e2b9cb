from dataclasses import dataclass

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.base import Scorer, required
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.subspace import Subspace
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.state import fitted


@dataclass(eq=False)
class Reconstruction(Scorer):
    """The mean squared difference between an input and its reconstruction."""

    name = "reconstruction"
    exportable = True
    needs = frozenset({"reconstruction"})
    symptom = "reconstructed poorly"

    def score(self, encoding: Encoding) -> Array:
        return required(encoding.error)

    def score_graph(self, encoding: GraphEncoding) -> Value:
        return required(encoding.error)


@dataclass(eq=False)
class Residual(Scorer):
    """The distance to the principal subspace.

    On `pca` that is what the components leave out of the input. On any other representation the
    subspace is fitted to the latent.
    """

    name = "residual"
    exportable = True
    symptom = "varies in ways that known inputs do not"

    components: int | None = option(None, "of the latent; auto: 95% of the variance", 1)

    subspace: Subspace | None = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        if training.residual is None or self.components is not None:
            self.subspace = Subspace.fit(training.latent, self.components, most=256)

    def score(self, encoding: Encoding) -> Array:
        if self.subspace is None:
            return required(encoding.residual)
        return self.subspace.split(encoding.latent)[1]

    def score_graph(self, encoding: GraphEncoding) -> Value:
        if self.subspace is None:
            return required(encoding.residual)
        return graphs.split(self.subspace, encoding.latent)[1]
