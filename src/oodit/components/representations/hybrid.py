from dataclasses import dataclass

from torch import Tensor

from oodit.components.options import option
from oodit.components.representations.autoencoder import Autoencoder


@dataclass(eq=False)
class Hybrid(Autoencoder):
    """One encoder that both classifies and reconstructs: the paper's trade-off as a dial.

    (1 - weight) * the classifier's loss + weight * squared error / variance. The latent is as
    narrow as an autoencoder's at every weight.
    """

    name = "hybrid"
    needs = frozenset({"labels"})
    gives = frozenset({"logits", "reconstruction"})

    weight: float = option(0.5, "0 only classifies, 1 only reconstructs", 0, 1)

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        latent = self.latent(inputs)
        classifying = self.class_loss(latent, labels)
        return (1 - self.weight) * classifying + self.weight * self.relative_error(latent, inputs)
