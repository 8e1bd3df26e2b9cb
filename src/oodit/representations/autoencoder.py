from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from oodit.networks.training import Plan
from oodit.representations.network import Network


@dataclass(eq=False)
class Autoencoder(Network):
    """The bottleneck of a network trained to reconstruct its input.

    Mean squared error, through a decoder that mirrors the encoder.
    """

    name = "autoencoder"
    gives = frozenset({"reconstruction"})
    plan = Plan(usual_epochs=10, step_range=(1000, 5000), learning_rate=3e-3)
    paper_epochs = 10

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return functional.mse_loss(self.module.decoder(self.module.encoder(inputs)), inputs)
