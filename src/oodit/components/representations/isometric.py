from dataclasses import dataclass

import torch
from torch import Tensor

from oodit.components.options import option
from oodit.components.representations.classifier import Classifier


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
