"""Scorers whose members come from randomness in training, in the network or in its weights."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodit.core import Array
from oodit.methods.part import option
from oodit.methods.scorers.neural import MemberHead
from oodit.numerics.networks.layers import dense
from oodit.numerics.networks.training import Plan
from oodit.numerics.uncertainty.laplace import Posterior


@dataclass(eq=False)
class Ensemble(MemberHead):
    """Disagreement between networks trained from different starting weights.

    A deep ensemble (Lakshminarayanan et al. 2017).
    """

    name = "ensemble"

    members: int = option(5, "networks, or samples of one", 2, 1000)

    def network(self) -> nn.Module:
        return nn.ModuleList(dense(*self.sizes) for _ in range(self.members))

    def member_logits(self, latent: Tensor) -> Tensor:
        return torch.stack([member(latent) for member in self.module.network])

    def loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        # Each member has its own loss. The loss of their mean would let them lean on each other.
        logits = self.member_logits(latent).flatten(0, 1)
        return functional.cross_entropy(logits, labels.repeat(self.members))


class MaskedLinear(nn.Linear):
    """Drops inputs or weights: afresh while training, and by each member's own mask afterwards."""

    masks: Tensor

    def __init__(self, ends: tuple[int, int], rate: float, members: int, on_weights: bool) -> None:
        super().__init__(*ends)
        self.rate, self.on_weights = rate, on_weights
        shape = (members, ends[1] if on_weights else 1, ends[0])
        self.register_buffer("masks", torch.rand(shape) >= rate)

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input @ (self.weight * self.masks / (1 - self.rate)).mT + self.bias
        if self.on_weights:
            return functional.linear(input, functional.dropout(self.weight, self.rate), self.bias)
        return super().forward(functional.dropout(input, self.rate))


@dataclass(eq=False)
class Masked(MemberHead):
    on_weights: ClassVar[bool]

    rate: float = option(0.3, "the share of units or weights dropped", 0.01, 0.95)

    def network(self) -> nn.Module:
        layers: list[nn.Module] = [nn.Linear(self.width, self.sizes[1])]
        for ends in pairwise(self.sizes[1:]):
            layers += [nn.ReLU(), MaskedLinear(ends, self.rate, self.members, self.on_weights)]
        return nn.Sequential(*layers)

    def member_logits(self, latent: Tensor) -> Tensor:
        logits: Tensor = self.module.network(latent)
        return logits


@dataclass(eq=False)
class Dropout(Masked):
    """Disagreement between copies of a network with random units dropped.

    Monte Carlo dropout (Gal and Ghahramani 2016).
    """

    name = "dropout"
    on_weights = False


@dataclass(eq=False)
class DropConnect(Masked):
    """Disagreement between copies of a network with random weights dropped.

    Monte Carlo DropConnect (Mobiny et al. 2021).
    """

    name = "dropconnect"
    on_weights = True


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
