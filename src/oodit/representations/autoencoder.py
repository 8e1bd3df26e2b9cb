from dataclasses import dataclass, replace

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

    def usual_plan(self) -> Plan:
        plan = super().usual_plan()
        if self.unit_pixels and not self.layout().convolutions:
            # A dense one trains on images as the paper's does. After a one-cycle schedule, a
            # forest on its latent detects worse.
            return replace(plan, learning_rate=1e-3, one_cycle=False)
        return plan

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.reconstruction_loss(self.latent(inputs), inputs)

    def relative_error(self, latent: Tensor, inputs: Tensor) -> Tensor:
        """The reconstruction loss as a share of the variance, so that it can be weighed against
        another loss whatever the data's units."""
        variance = inputs.var(dim=0, correction=0).mean()
        return self.reconstruction_loss(latent, inputs) / variance.clamp(min=1e-6)
