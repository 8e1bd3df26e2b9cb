from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.part import option
from oodit.components.representations.base import Representation
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.numerics.geometry.scaling import as_latent, column_scales
from oodit.state import fitted


@dataclass(eq=False)
class Raw(Representation):
    """The input itself: a vector, an image's pixels, a table's features, a text's trigrams."""

    name = "raw"

    standardise: bool = option(False, "give each column mean 0 and standard deviation 1")

    centre: Array | None = fitted()
    scale: Array | None = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        if self.standardise:
            self.centre = batch.flat.mean(axis=0, dtype=np.float64)
            self.scale = column_scales(batch.flat)

    def columns(self, batch: Batch) -> Array:
        if self.centre is None or self.scale is None:
            return batch.flat
        standardised: Array = batch.flat - self.centre
        standardised /= self.scale
        return standardised

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(as_latent(self.columns(batch)))
