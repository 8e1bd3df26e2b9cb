"""What the representations built on the shared encoder have in common."""

import math
import sys
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from torch import Tensor, nn
from torch.nn import functional

from oodit.core import Array, Batch, Kind, LinearHead
from oodit.errors import InputError
from oodit.methods.part import option
from oodit.methods.representations.trained import Trained
from oodit.numerics.networks.layers import POOL, Decoder, Layout, encoder
from oodit.numerics.networks.training import Plan, infer

_CONVOLUTIONS = {
    "standard": (16, POOL, 32, POOL, 64, POOL),
    "paper": (32, 64, POOL, 128, POOL),
}
_PAPER_WIDTHS = {"mlp": (512, 256, 128, 64), "cnn": (256, 128)}


@dataclass(eq=False)
class Encoder(Trained):
    """An encoder, with a class head if it gives logits and a decoder if it gives a reconstruction.
    A subclass says which, and writes `loss`."""

    paper_epochs: ClassVar[int]
    _most_steps = sys.maxsize

    architecture: Literal["mlp", "cnn"] | None = option(None, "auto: cnn for images, else mlp")
    latent_dim: int | None = option(None, "width of the latent; auto: up to 32", 1, 4096)
    recipe: Literal["standard", "paper"] = option(
        "standard", "paper: the layers and training of the paper's section 4.1"
    )
    widths: list[int] | None = option(None, "hidden dense layers, as in [256,128]", 1, 16384)
    convolutions: list[int | Literal["pool"]] | None = option(
        None, "a cnn's channels and pools, as in [16,pool,32,pool]", 1, 2048
    )

    def adopt(self, kind: Kind) -> None:
        if self.architecture == "cnn" and kind.example().values.ndim != 4:
            raise InputError(
                f"{self.spec}: a cnn needs images, not {kind.describe()}. Use architecture=mlp."
            )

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

    def layers(self) -> dict[str, nn.Module]:
        layout = self.layout()
        layers: dict[str, nn.Module] = {"encoder": encoder(layout)}
        if "logits" in self.gives:
            layers["head"] = nn.Sequential(nn.ReLU(), nn.Linear(layout.latent_dim, self.classes))
        if "reconstruction" in self.gives:
            layers["decoder"] = Decoder(layout, sigmoid=self.unit_pixels)
        return layers

    def head(self) -> LinearHead | None:
        if "logits" not in self.gives:
            return None
        return LinearHead.of_layer(self.module.head[-1], rectified=True)

    def usual_plan(self) -> Plan:
        if self.recipe == "paper":
            return Plan(epochs=self.paper_epochs, learning_rate=1e-3, one_cycle=False)
        if not self.layout().convolutions:
            return self.plan
        fewest, most = (min(steps, self._most_steps) for steps in self.plan.step_range)
        return replace(self.plan, step_range=(fewest, most))

    def train_briefly(self, steps: int) -> None:
        self._most_steps = steps

    def before_training(self, values: Array) -> None:
        super().before_training(values)
        # A dense decoder needs no such help, and its encoder learns more slowly with it.
        if self.unit_pixels and "reconstruction" in self.gives and self.layout().convolutions:
            self.module.decoder.start_at(float(values.mean()))

    def latent(self, inputs: Tensor) -> Tensor:
        latent: Tensor = self.module.encoder(inputs)
        return latent

    def class_loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        smoothing = 0.0 if self.recipe == "paper" else 0.1
        return functional.cross_entropy(self.module.head(latent), labels, label_smoothing=smoothing)

    def reconstruction_loss(self, latent: Tensor, inputs: Tensor) -> Tensor:
        return functional.mse_loss(self.module.decoder(latent), inputs)

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        found = {"latent": self.latent(inputs)}
        if "logits" in self.gives:
            found["logits"] = self.module.head(found["latent"])
        if "reconstruction" in self.gives:
            difference = self.module.decoder(found["latent"]) - inputs
            found["error"] = difference.square().flatten(1).mean(dim=1)
        return found

    def reconstruct(self, batch: Batch) -> Array:
        def decode(inputs: Tensor) -> dict[str, Tensor]:
            decoded = self.module.decoder(self.latent(self.module.scaler(inputs)))
            return {"decoded": self.module.scaler.undo(decoded)}

        return infer(self.module, decode, batch.values)["decoded"]
