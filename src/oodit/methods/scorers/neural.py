"""What the scorers that train a network on the latent have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer
from oodit.numerics.networks.holder import ModuleHolder
from oodit.numerics.networks.layers import Standardise
from oodit.numerics.networks.training import Plan, infer, seeded, train
from oodit.numerics.uncertainty.measures import ClassPrediction, Measure, decompose

_VALUES_AT_ONCE = 4_000_000


@dataclass(eq=False)
class NeuralScorer(Scorer, ModuleHolder):
    """A subclass writes `network` and `loss`, which gets standardised latents."""

    slow = True
    plan: ClassVar[Plan] = Plan(usual_epochs=10, step_range=(500, 2000))

    epochs: int | None = option(None, "auto: a number of updates that suits the data", 1)

    width: int = fitted()
    #: By class number.
    class_counts: list[int] = fitted()

    def network(self) -> nn.Module:
        raise NotImplementedError

    def loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def after_training(self, latent: Array) -> None:
        pass

    def build(self) -> nn.Module:
        return nn.ModuleDict({"scaler": Standardise((self.width,)), "network": self.network()})

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        targets = np.zeros(len(training), np.int64) if labels is None else labels
        self.width, self.class_counts = training.latent.shape[1], np.bincount(targets).tolist()
        with seeded(seed):
            self.module = self.build()
            self.module.scaler.learn(training.latent)
            train(
                self.module,
                lambda latent, classes: self.loss(self.module.scaler(latent), classes),
                [training.latent, targets],
                replace(self.plan, epochs=self.epochs),
                f"Training the {self.name} scorer",
            )
            self.after_training(training.latent)

    def run(self, compute: Callable[[Tensor], Tensor], latent: Array) -> Array:
        found = infer(self.module, lambda z: {"out": compute(self.module.scaler(z))}, latent)
        return found["out"].astype(np.float64)


@dataclass(eq=False)
class Head(NeuralScorer):
    """A dense classifier of the latent."""

    needs = frozenset({"labels"})
    predicts_classes = True

    hidden: list[int] | None = option(None, "hidden layers; auto: [128,64]", 1, 4096)

    @property
    def sizes(self) -> list[int]:
        """From the latent to the classes."""
        return [self.width, *(self.hidden or [128, 64]), len(self.class_counts)]

    def loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.module.network(latent), labels)


@dataclass(eq=False)
class MemberHead(Head):
    """A head with members, all fixed at the fit, whose disagreement is the score."""

    symptom = "plausible classifiers disagree on its class"

    members: int = option(32, "networks, or samples of one", 2, 1000)
    measure: Measure = option("entropy", "of the members' disagreement")

    def member_logits(self, latent: Tensor) -> Tensor:
        """(members, inputs, classes)"""
        raise NotImplementedError

    def member_probabilities(self, latent: Array) -> Array:
        logits = self.run(lambda z: self.member_logits(z).transpose(0, 1), latent)
        return torch.from_numpy(np.nan_to_num(logits)).softmax(dim=2).numpy().swapaxes(0, 1)

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        step = max(1, _VALUES_AT_ONCE // (self.members * len(self.class_counts)))
        blocks = (encoding.latent[start : start + step] for start in range(0, len(encoding), step))
        found = (decompose(self.member_probabilities(block)) for block in blocks)
        pieces = [(u.probabilities, u.aleatoric, u.disagreement(self.measure)) for u in found]
        return ClassPrediction(*map(np.concatenate, zip(*pieces, strict=True)))
