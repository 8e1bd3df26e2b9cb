"""Scorers whose network outputs a Dirichlet distribution over the class probabilities."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import digamma, logsumexp
from torch import Tensor, nn
from torch.distributions import Dirichlet, kl_divergence
from torch.nn import functional

from oodit.core import Array, Encoding
from oodit.methods.part import option
from oodit.methods.scorers.neural import Head
from oodit.numerics.networks.flows import RadialFlows
from oodit.numerics.networks.layers import dense
from oodit.numerics.networks.training import Plan
from oodit.numerics.uncertainty.measures import ClassPrediction

_LOG_LIMIT = 30.0


def as_alpha(log_evidence: Tensor) -> Tensor:
    return 1 + log_evidence.clamp(max=_LOG_LIMIT).exp()


def dirichlet_prediction(alpha: Array) -> ClassPrediction:
    """Aleatoric: the expected entropy. Epistemic: the vacuity, classes / sum of alpha."""
    total = alpha.sum(axis=1, keepdims=True)
    entropy = np.sum(alpha / total * (digamma(total + 1) - digamma(alpha + 1)), axis=1)
    return ClassPrediction(alpha / total, entropy, alpha.shape[1] / total[:, 0])


@dataclass(eq=False)
class DirichletHead(Head):
    symptom = "the network finds little evidence for any class"

    def log_evidence(self, latent: Tensor) -> Tensor:
        raise NotImplementedError

    def _log_evidence(self, encoding: Encoding) -> Array:
        return encoding.shared(
            (self, "evidence"), lambda: self.run(self.log_evidence, encoding.latent)
        )

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        return dirichlet_prediction(1 + np.exp(np.fmin(self._log_evidence(encoding), _LOG_LIMIT)))

    def score(self, encoding: Encoding) -> Array:
        """Ranks as the vacuity does, without its tie at 1 where all evidence has vanished."""
        return np.asarray(-logsumexp(self._log_evidence(encoding), axis=1))


@dataclass(eq=False)
class Evidential(DirichletHead):
    """The lack of evidence in a network that outputs a Dirichlet distribution.

    Trained on the expected squared error, plus the divergence of the wrong classes' evidence from
    none (Sensoy et al. 2018). The evidence is a softplus, and the penalty grows over 500 updates.
    """

    name = "evidential"

    penalty: float = option(1.0, "the final weight of the divergence", 0, 100)

    def network(self) -> nn.Module:
        network = dense(*self.sizes)
        network.register_buffer("updates", torch.zeros(()))
        return network

    def log_evidence(self, latent: Tensor) -> Tensor:
        output = self.module.network(latent)
        return torch.where(output > -15, functional.softplus(output.clamp(min=-15)).log(), output)

    def loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        # At full weight from the start, the penalty teaches the network to offer no evidence.
        self.module.network.updates += 1
        warmth = min(1.0, float(self.module.network.updates) / self.plan.step_range[0])
        return evidential_loss(as_alpha(self.log_evidence(latent)), labels, self.penalty * warmth)


def evidential_loss(alpha: Tensor, labels: Tensor, penalty: float) -> Tensor:
    truth, belief = functional.one_hot(labels, alpha.shape[1]), Dirichlet(alpha, False)
    error = ((truth - belief.mean).square() + belief.variance).sum(dim=1)
    misleading = Dirichlet(truth + (1 - truth) * alpha, False)
    flat = Dirichlet(torch.ones_like(alpha))
    return (error + penalty * kl_divergence(misleading, flat)).mean()


@dataclass(eq=False)
class PosteriorNetwork(DirichletHead):
    """The lack of pseudo-counts, where each class shares its count out by a learnt density.

    alpha_c = 1 + N_c p(z | c), with radial flows on a small learnt space, trained on the expected
    cross-entropy less 1e-5 times the entropy (Charpentier et al. 2020). Here the flows' likelihood
    joins that loss, and counts are scaled by (4 pi)^(dimensions / 2) as in their Natural Posterior
    Network.
    """

    name = "posterior-network"
    plan = Plan(usual_epochs=10, step_range=(500, 2000), learning_rate=1e-2)

    dimensions: int = option(8, "of the space that holds the densities", 1, 64)
    transforms: int = option(6, "layers of the flow", 1, 32)

    def network(self) -> nn.Module:
        encoder = nn.Sequential(
            dense(*self.sizes[:-1], self.dimensions), nn.BatchNorm1d(self.dimensions)
        )
        return nn.Sequential(encoder, RadialFlows(self.dimensions, self.sizes[-1], self.transforms))

    def log_evidence(self, latent: Tensor) -> Tensor:
        return self._log_counts(self.module.network(latent))

    def _log_counts(self, log_density: Tensor) -> Tensor:
        # A density shrinks exponentially with the dimensions. Unscaled, every count would start
        # near 0 and have no gradient.
        scale = self.dimensions * math.log(4 * math.pi) / 2
        return log_density + scale + log_density.new_tensor(self.class_counts).clamp(min=1e-9).log()

    def loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        encoder, flows = self.module.network
        points = encoder(latent)
        # In place of a warm-up: the flows also follow their class by maximum likelihood.
        misfit = -flows(points.detach()).gather(1, labels[:, None])[:, 0]
        alpha = as_alpha(self._log_counts(flows(points)))
        expected = alpha.sum(dim=1).digamma() - alpha.gather(1, labels[:, None])[:, 0].digamma()
        entropy: Tensor = Dirichlet(alpha, False).entropy()
        return torch.mean(expected - 1e-5 * entropy + misfit)
