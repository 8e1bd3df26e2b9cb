from dataclasses import dataclass, replace

import torch
from torch import Tensor

from oodit.arrays import Array
from oodit.components.representations.encoder import Encoder
from oodit.numerics.networks.training import Plan, as_tensor


@dataclass(eq=False)
class Autoencoder(Encoder):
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

    def before_training(self, values: Array) -> None:
        super().before_training(values)
        # Of the whole data: a small or repetitive minibatch may have none.
        sample = as_tensor(values[:: 1 + len(values) // 5000], torch.device("cpu"))
        self._variance = max(float(self.module.scaler(sample).var(0, correction=0).mean()), 1e-6)

    def relative_error(self, latent: Tensor, inputs: Tensor) -> Tensor:
        """The reconstruction loss as a share of the variance, so that it can be weighed against
        another loss whatever the data's units."""
        return self.reconstruction_loss(latent, inputs) / self._variance
