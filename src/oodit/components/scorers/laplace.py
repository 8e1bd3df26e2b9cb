from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.neural import MemberHead
from oodit.numerics.networks.layers import dense
from oodit.numerics.networks.training import Plan
from oodit.numerics.uncertainty.laplace import Posterior


@dataclass(eq=False)
class Laplace(MemberHead):
    """Disagreement within a Gaussian posterior over a network's last layer.

    N(w, (H + d I)^-1), with H the Hessian of the loss and the prior precision d chosen by marginal
    likelihood (Daxberger et al. 2021).
    """

    name = "laplace"
    plan = Plan(usual_epochs=10, step_range=(500, 2000), weight_decay=0.1)

    members: int = option(128, "networks, or samples of one", 2, 1000)
    prior_precision: float | None = option(None, "auto: by marginal likelihood", 1e-6, 1e9)

    def network(self) -> nn.Module:
        network = dense(*self.sizes)
        network.register_buffer(
            "samples", torch.zeros(self.members, self.sizes[-1], self.sizes[-2] + 1)
        )
        return network

    def loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.module.network(latent), labels)

    def features(self, latent: Tensor) -> Tensor:
        """What the last layer reads, and a 1 for its bias."""
        for layer in list(self.module.network)[:-1]:
            latent = layer(latent)
        return nn.functional.pad(latent, (0, 1), value=1.0)

    def after_training(self, latent: Array) -> None:
        network: Any = self.module.network
        weights = torch.column_stack([network[-1].weight, network[-1].bias]).detach().cpu().double()
        posterior = Posterior.fit(
            self.run(self.features, latent), weights.numpy(), self.prior_precision
        )
        noise = torch.randn(network.samples.shape).numpy()
        network.samples.copy_(torch.from_numpy(posterior.sample(noise)))

    def member_logits(self, latent: Tensor) -> Tensor:
        return torch.einsum("nf,mcf->mnc", self.features(latent), self.module.network.samples)
