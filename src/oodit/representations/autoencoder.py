from dataclasses import dataclass

from torch import Tensor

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
        return self.reconstruction_loss(self.latent(inputs), inputs)

    def relative_error(self, latent: Tensor, inputs: Tensor) -> Tensor:
        """The reconstruction loss as a share of the variance, so that it can be weighed against
        another loss whatever the data's units."""
        variance = inputs.var(dim=0, correction=0).mean()
        return self.reconstruction_loss(latent, inputs) / variance.clamp(min=1e-6)
