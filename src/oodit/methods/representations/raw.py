"""The input itself, and its principal components."""

from dataclasses import dataclass

from oodit.core import Array, Batch, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.representations.base import Representation
from oodit.numerics.formulas import as_latent, split
from oodit.numerics.geometry.scaling import Scaling
from oodit.numerics.geometry.subspace import Subspace


@dataclass(eq=False)
class Raw(Representation):
    """The input itself: a vector, an image's pixels, a table's features, a text's trigrams."""

    name = "raw"

    standardise: bool = option(False, "give each column mean 0 and standard deviation 1")

    centre: Array | None = fitted()
    scale: Array | None = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        if self.standardise:
            self.centre, self.scale = Scaling.fit(batch.flat)

    def columns(self, batch: Batch) -> Array:
        if self.centre is None or self.scale is None:
            return batch.flat
        standardised: Array = batch.flat - self.centre
        standardised /= self.scale
        return standardised

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(as_latent(self.columns(batch)))


@dataclass(eq=False)
class Pca(Raw):
    """The leading principal components: a linear autoencoder."""

    name = "pca"
    gives = frozenset({"reconstruction"})

    latent_dim: int | None = option(None, "components; auto: 95% of the variance, up to 32", 1)

    subspace: Subspace = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        super().fit(batch, labels, seed)
        self.subspace = Subspace.fit(self.columns(batch), self.latent_dim)

    def encode(self, batch: Batch) -> Encoding:
        latent, residual = split(self.columns(batch), self.subspace)
        error = residual**2 / len(self.subspace.centre)
        return Encoding(as_latent(latent), error=error, residual=residual)

    def reconstruct(self, batch: Batch) -> Array:
        decoded: Array = self.encode(batch).latent @ self.subspace.basis.T + self.subspace.centre
        if self.scale is not None:
            decoded = decoded * self.scale + self.centre
        return decoded.reshape(batch.values.shape)
