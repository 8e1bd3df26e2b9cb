from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from oodit.components.options import option
from oodit.components.representations.autoencoder import Autoencoder
from oodit.numerics.networks.layers import encoder


@dataclass(eq=False)
class Vae(Autoencoder):
    """The posterior mean of a variational autoencoder.

    Minimises |x - decode(z)|^2 / (2 noise^2) + KL(q(z|x) || N(0, I)) (Kingma and Welling 2014).
    """

    name = "vae"
    exportable = False  # the inherited graph would take the variances for part of the latent

    noise: float = option(0.3, "the decoder's standard deviation, relative to the data's", 1e-3, 10)

    def layers(self) -> dict[str, nn.Module]:
        layout = self.layout()
        both = encoder(replace(layout, latent_dim=2 * layout.latent_dim))
        return super().layers() | {"encoder": both}

    def latent(self, inputs: Tensor) -> Tensor:
        return super().latent(inputs).chunk(2, dim=1)[0]

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        mean, log_variance = super().latent(inputs).chunk(2, dim=1)
        log_variance = log_variance.clamp(-20, 10)
        sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        misfit = self.relative_error(sample, inputs) / (2 * self.noise**2)
        return misfit + divergence_from_prior(mean, log_variance).mean() / inputs[0].numel()


def divergence_from_prior(mean: Tensor, log_variance: Tensor) -> Tensor:
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
