"""A classifier's last layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.numerics.graphs.builder import Value
from oodit.state import Stateful


@dataclass(eq=False)
class LinearHead(Stateful):
    #: (width, classes)
    weights: Array
    bias: Array
    #: Whether a ReLU comes between the latent and the weights.
    rectified: bool = False

    @classmethod
    def of_layer(cls, layer: Any, rectified: bool = False) -> "LinearHead":
        """From torch's `Linear`, or a convolution of one pixel."""
        weights = layer.weight.detach().cpu().float().flatten(1).numpy().T.copy()
        bias = np.zeros(weights.shape[1], np.float32)
        if layer.bias is not None:
            bias += layer.bias.detach().cpu().float().numpy()
        return cls(weights, bias, rectified)

    def features(self, latent: Array) -> Array:
        """What the weights read, in float64."""
        return np.maximum(latent, 0, dtype=np.float64) if self.rectified else latent.astype(float)

    def logits(self, features: Array) -> Array:
        logits: Array = features @ self.weights.astype(np.float64) + self.bias
        return logits

    def features_graph(self, latent: Value) -> Value:
        return latent.clip(0) if self.rectified else latent

    def logits_graph(self, features: Value) -> Value:
        graph = features.graph
        return features @ graph.double(self.weights) + graph.double(self.bias)
