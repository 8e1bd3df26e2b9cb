from dataclasses import dataclass

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer, required
from oodit.numerics.formulas import split
from oodit.numerics.geometry.subspace import Subspace


@dataclass(eq=False)
class Reconstruction(Scorer):
    """The mean squared difference between an input and its reconstruction."""

    name = "reconstruction"
    needs = frozenset({"reconstruction"})
    symptom = "reconstructed poorly"

    def score(self, encoding: Encoding) -> Array:
        return required(encoding.error)


@dataclass(eq=False)
class Residual(Scorer):
    """The distance to the principal subspace.

    On `pca` that is what the components leave out of the input. On any other representation the
    subspace is fitted to the latent.
    """

    name = "residual"
    symptom = "varies in ways that known inputs do not"

    components: int | None = option(None, "of the latent; auto: 95% of the variance", 1)

    subspace: Subspace | None = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        if training.residual is None or self.components is not None:
            self.subspace = Subspace.fit(training.latent, self.components, most=256)

    def score(self, encoding: Encoding) -> Array:
        if self.subspace is None:
            return required(encoding.residual)
        return split(encoding.latent, self.subspace)[1]
