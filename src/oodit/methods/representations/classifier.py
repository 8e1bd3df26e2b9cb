"""Networks that are trained to tell the classes apart."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize

from oodit.core import Array, LinearHead
from oodit.methods.part import option
from oodit.methods.representations.encoder import Encoder
from oodit.methods.representations.trained import Trained
from oodit.numerics.networks.layers import dense
from oodit.numerics.networks.training import Plan


@dataclass(eq=False)
class Classifier(Encoder):
    """The last hidden layer of a network trained to tell the classes apart.

    Cross-entropy, with label smoothing of 0.1 except in the paper's recipe.
    """

    name = "classifier"
    needs = frozenset({"labels"})
    gives = frozenset({"logits"})
    plan = Plan(usual_epochs=5, step_range=(400, 2500), learning_rate=4e-3)
    paper_epochs = 4

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.class_loss(self.latent(inputs), labels)


@dataclass(eq=False)
class Isometric(Classifier):
    """A classifier that is penalised for distorting distances.

    Its loss + strength * mean (d_z / mean d_z - d_x / mean d_x)^2, over a minibatch's pairs.
    """

    name = "isometric"

    strength: float = option(10.0, "weight of the penalty on distorted distances", 0, 1e6)

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        latent = self.latent(inputs)
        return self.class_loss(latent, labels) + self.strength * distortion(inputs, latent)


def distortion(inputs: Tensor, latent: Tensor) -> Tensor:
    """0 if the latent keeps every distance up to one factor."""
    first, second = torch.triu_indices(len(inputs), len(inputs), 1, device=inputs.device)
    before, after = (torch.cdist(p, p)[first, second] for p in (inputs.flatten(1), latent))
    return (after / (after.mean() + 1e-9) - before / (before.mean() + 1e-9)).square().mean()


@dataclass(eq=False)
class Bilipschitz(Trained):
    """A residual classifier with spectral normalisation, which cannot collapse distances.

    Each block is x + bound * g(x), with g 1-Lipschitz, so that distances change by a factor between
    (1 - bound)^blocks and (1 + bound)^blocks (Liu et al. 2020). The latent is as wide as the input.
    """

    name = "bilipschitz"
    needs = frozenset({"labels"})
    gives = frozenset({"logits"})
    plan = Plan(learning_rate=5e-3)

    blocks: int = option(3, "residual blocks", 1, 32)
    bound: float = option(0.7, "the Lipschitz constant of each block's branch", 0.01, 0.999)

    def layers(self) -> dict[str, nn.Module]:
        size = math.prod(self.shape)
        branches = nn.ModuleList(dense(size, 128, size) for _ in range(self.blocks))
        return {"branches": branches, "head": nn.Linear(size, self.classes)}

    def head(self) -> LinearHead:
        return LinearHead.of_layer(self.module.head)

    def _linears(self) -> list[nn.Linear]:
        return [part for part in self.module.branches.modules() if isinstance(part, nn.Linear)]

    def before_training(self, values: Array) -> None:
        super().before_training(values)
        for linear in self._linears():
            parametrizations.spectral_norm(linear)

    def after_training(self) -> None:
        # Power iteration underestimates the norm. The bound holds only with the exact one.
        for linear in self._linears():
            parametrize.remove_parametrizations(linear, "weight")
            linear.weight.data /= float(torch.linalg.matrix_norm(linear.weight.data.cpu(), 2))

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        latent = inputs.flatten(1)
        for branch in self.module.branches:
            latent = latent + self.bound * branch(latent)
        return {"latent": latent, "logits": self.module.head(latent)}

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.outputs(inputs)["logits"], labels)
