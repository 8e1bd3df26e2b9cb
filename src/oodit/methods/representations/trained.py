"""What the representations that train a torch module have in common."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from oodit.core import Array, Batch, Encoding, LinearHead, fitted
from oodit.methods.part import option
from oodit.methods.representations.base import Representation
from oodit.numerics.networks.holder import ModuleHolder
from oodit.numerics.networks.layers import Standardise
from oodit.numerics.networks.training import Plan, infer, seeded, train


@dataclass(eq=False)
class Trained(Representation, ModuleHolder):
    """A subclass writes `layers`, `loss` and `outputs`. The last two get standardised inputs."""

    slow = True
    plan: ClassVar[Plan]

    epochs: int | None = option(None, "auto: a number of updates that suits the data", 1)
    batch_size: int = option(128, "inputs in each update", 2)
    learning_rate: float | None = option(None, "Adam's step, at its peak", 1e-8, 10)
    standardise: bool = option(True, "standardise inputs, except images within 0 to 1")

    shape: list[int] = fitted()
    classes: int = fitted()
    unit_pixels: bool = fitted()

    def layers(self) -> dict[str, nn.Module]:
        """These become the attributes of `module`."""
        raise NotImplementedError

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        """The fields of an `Encoding`."""
        raise NotImplementedError

    def before_training(self, values: Array) -> None:
        if self.standardise and not self.unit_pixels:
            self.module.scaler.learn(values)

    def after_training(self) -> None:
        pass

    def usual_plan(self) -> Plan:
        return self.plan

    def head(self) -> LinearHead | None:
        return None

    def build(self) -> nn.Module:
        return nn.ModuleDict({"scaler": Standardise(tuple(self.shape))} | self.layers())

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        values = batch.values
        targets = np.zeros(len(values), np.int64) if labels is None else labels
        self.shape, self.classes = list(values.shape[1:]), int(targets.max()) + 1
        self.unit_pixels = bool(values.ndim == 4 and values.min() >= 0 and values.max() <= 1)
        usual = self.usual_plan()
        plan = replace(
            usual,
            epochs=self.epochs or usual.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate or usual.learning_rate,
        )
        with seeded(seed):
            self.module = self.build()
            self.before_training(values)
            train(
                self.module,
                lambda inputs, classes: self.loss(self.module.scaler(inputs), classes),
                [values, targets],
                plan,
                f"Training the {self.name}",
            )
            self.after_training()

    def outputs_of_values(self, values: Tensor) -> dict[str, Tensor]:
        return self.outputs(self.module.scaler(values))

    def encode(self, batch: Batch) -> Encoding:
        found = infer(self.module, self.outputs_of_values, batch.values)
        return Encoding(**found, head=self.head())
