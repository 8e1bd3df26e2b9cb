"""What the representations that train an encoder have in common."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor, nn

from oodit.arrays import Array
from oodit.data.batch import Batch, Kind
from oodit.encoding import Encoding
from oodit.errors import InputError
from oodit.networks.holder import ModuleHolder
from oodit.networks.layers import POOL, Decoder, Layout, Standardise, encoder
from oodit.networks.training import Plan, infer, seeded, train
from oodit.parts import option
from oodit.representations.base import Representation
from oodit.state import fitted

_CONVOLUTIONS = {
    "standard": (16, POOL, 32, POOL, 64, POOL),
    "paper": (32, 64, POOL, 128, POOL),
}
_PAPER_WIDTHS = {"mlp": (512, 256, 128, 64), "cnn": (256, 128)}


@dataclass(eq=False)
class Network(Representation, ModuleHolder):
    """An encoder, with a class head if it gives logits and a decoder if it gives a reconstruction.
    A subclass says which, and writes `loss`."""

    slow = True
    plan: ClassVar[Plan]
    paper_epochs: ClassVar[int]

    architecture: Literal["mlp", "cnn"] | None = option(None, "auto: cnn for images, else mlp")
    latent_dim: int | None = option(None, "width of the latent; auto: up to 32", 1, 4096)
    epochs: int | None = option(None, "auto: a number of updates that suits the data", 1)
    recipe: Literal["standard", "paper"] = option(
        "standard", "paper: the layers and training of the paper's section 4.1"
    )
    widths: list[int] | None = option(None, "hidden dense layers, as in [256,128]", 1, 16384)
    convolutions: list[int | Literal["pool"]] | None = option(
        None, "a cnn's channels and pools, as in [16,pool,32,pool]", 1, 2048
    )
    batch_size: int = option(128, "inputs in each update", 1)
    learning_rate: float | None = option(None, "Adam's step, at its peak", 1e-8, 10)
    standardise: bool = option(True, "standardise inputs, except images within 0 to 1")

    shape: list[int] = fitted()
    classes: int = fitted()
    unit_pixels: bool = fitted()

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """The loss of one minibatch of standardised inputs."""
        raise NotImplementedError

    def adopt(self, kind: Kind) -> None:
        if self.architecture == "cnn" and kind != "images":
            raise InputError(f"{self.spec}: a cnn needs images, not {kind}. Use architecture=mlp.")

    def layout(self) -> Layout:
        size, paper = math.prod(self.shape), self.recipe == "paper"
        architecture = self.architecture or ("cnn" if len(self.shape) == 3 else "mlp")
        # A decoder behind a latent as wide as the input would learn to copy anything.
        narrow = "reconstruction" in self.gives and not paper
        latent_dim = self.latent_dim or (min(32, math.ceil(size / 3)) if narrow else 32)
        convolutions = tuple(self.convolutions or _CONVOLUTIONS[self.recipe])
        if self.widths is not None:
            widths = tuple(self.widths)
        elif paper:
            widths = _PAPER_WIDTHS[architecture]
        elif architecture == "cnn":
            widths = ()
        else:
            halving = (w for w in _PAPER_WIDTHS["mlp"] if w <= max(size, 128))
            widths = tuple(max(width, latent_dim) for width in halving)
        convolutions = convolutions if architecture == "cnn" else ()
        return Layout(tuple(self.shape), convolutions, widths, latent_dim, batch_norm=not paper)

    def build(self) -> nn.ModuleDict:
        layout = self.layout()
        parts = nn.ModuleDict({"scaler": Standardise(layout.shape), "encoder": encoder(layout)})
        if "logits" in self.gives:
            parts["head"] = nn.Sequential(nn.ReLU(), nn.Linear(layout.latent_dim, self.classes))
        if "reconstruction" in self.gives:
            parts["decoder"] = Decoder(layout, sigmoid=self.unit_pixels)
        return parts

    def training_plan(self) -> Plan:
        plan = self.plan
        if self.recipe == "paper":
            plan = Plan(epochs=self.paper_epochs, learning_rate=1e-3, one_cycle=False)
        return replace(
            plan,
            epochs=self.epochs or plan.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate or plan.learning_rate,
        )

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        values = batch.values
        targets = np.zeros(len(values), np.int64) if labels is None else labels
        self.shape, self.classes = list(values.shape[1:]), int(targets.max()) + 1
        self.unit_pixels = bool(values.ndim == 4 and values.min() >= 0 and values.max() <= 1)
        with seeded(seed):
            self.module = self.build()
            if self.standardise and not self.unit_pixels:
                self.module.scaler.learn(values)
            if self.unit_pixels and "reconstruction" in self.gives:
                self.module.decoder.start_at(float(values.mean()))
            train(
                self.module,
                lambda inputs, classes: self.loss(self.module.scaler(inputs), classes),
                [values, targets],
                self.training_plan(),
                f"Training the {self.name}",
            )

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        """The fields of an `Encoding`, from inputs as they come."""
        standardised = self.module.scaler(inputs)
        latent = self.module.encoder(standardised)
        found = {"latent": latent}
        if "logits" in self.gives:
            found["logits"] = self.module.head(latent)
        if "reconstruction" in self.gives:
            difference = self.module.decoder(latent) - standardised
            found["error"] = difference.square().flatten(1).mean(dim=1)
        return found

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(**infer(self.module, self.outputs, batch.values))

    def reconstruct(self, batch: Batch) -> Array:
        def decode(inputs: Tensor) -> dict[str, Tensor]:
            decoded = self.module.decoder(self.outputs(inputs)["latent"])
            return {"decoded": self.module.scaler.undo(decoded)}

        return infer(self.module, decode, batch.values)["decoded"]
