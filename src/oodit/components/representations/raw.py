from dataclasses import dataclass

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.representations.base import Representation
from oodit.data.batch import Batch, GraphBatch
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.scaling import Scaling, as_latent
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.state import fitted


@dataclass(eq=False)
class Raw(Representation):
    """The input itself: a vector, an image's pixels, a table's features, a text's trigrams."""

    name = "raw"
    exportable = True

    standardise: bool = option(False, "give each column mean 0 and standard deviation 1")

    centre: Array | None = fitted()
    scale: Array | None = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        if self.standardise:
            self.centre, self.scale = Scaling.fit(batch.flat)

    def scaling(self) -> Scaling | None:
        if self.centre is None or self.scale is None:
            return None
        return Scaling(self.centre, self.scale)

    def columns(self, batch: Batch) -> Array:
        if self.centre is None or self.scale is None:
            return batch.flat
        standardised: Array = batch.flat - self.centre
        standardised /= self.scale
        return standardised

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(as_latent(self.columns(batch)))

    def columns_graph(self, batch: GraphBatch) -> Value:
        flat = batch.values.op("Flatten")
        return flat if self.centre is None else (flat - self.centre) / self.scale

    def encode_graph(self, batch: GraphBatch) -> GraphEncoding:
        return GraphEncoding(graphs.as_latent(self.columns_graph(batch)))
