"""Networks that are trained to reconstruct their input."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from oodit.core import Array
from oodit.methods.part import option
from oodit.methods.representations.encoder import Encoder
from oodit.numerics.networks.layers import encoder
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


@dataclass(eq=False)
class Vae(Autoencoder):
    """The posterior mean of a variational autoencoder.

    Minimises |x - decode(z)|^2 / (2 noise^2) + KL(q(z|x) || N(0, I)) (Kingma and Welling 2014).
    """

    name = "vae"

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
