from dataclasses import dataclass

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.representations.raw import Raw
from oodit.data.batch import Batch, GraphBatch
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.scaling import as_latent
from oodit.numerics.geometry.subspace import Subspace
from oodit.numerics.graphs import geometry as graphs
from oodit.state import fitted


@dataclass(eq=False)
class Pca(Raw):
    """The leading principal components: a linear autoencoder."""

    name = "pca"
    exportable = True
    gives = frozenset({"reconstruction"})

    latent_dim: int | None = option(None, "components; auto: 95% of the variance, up to 32", 1)

    subspace: Subspace = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        super().fit(batch, labels, seed)
        self.subspace = Subspace.fit(self.columns(batch), self.latent_dim)

    def encode(self, batch: Batch) -> Encoding:
        latent, residual = self.subspace.split(self.columns(batch))
        error = residual**2 / len(self.subspace.centre)
        return Encoding(as_latent(latent), error=error, residual=residual)

    def encode_graph(self, batch: GraphBatch) -> GraphEncoding:
        latent, residual = graphs.split(self.subspace, self.columns_graph(batch))
        error = residual * residual / float(len(self.subspace.centre))
        return GraphEncoding(graphs.as_latent(latent), error=error, residual=residual)

    def reconstruct(self, batch: Batch) -> Array:
        decoded: Array = self.encode(batch).latent @ self.subspace.basis.T + self.subspace.centre
        if self.scale is not None:
            decoded = decoded * self.scale + self.centre
        return decoded.reshape(batch.values.shape)
