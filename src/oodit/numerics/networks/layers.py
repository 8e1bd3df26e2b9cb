"""An encoder for inputs of any size, and the decoder that mirrors it."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from oodit.core import Array
from oodit.numerics.geometry.scaling import column_scales

POOL = "pool"


@dataclass(frozen=True)
class Layout:
    """`convolutions` lists the channels of each 3x3 convolution, with "pool" for a 2x2 max-pool.
    `widths` are the hidden dense layers that follow. An MLP has no convolutions."""

    shape: tuple[int, ...]
    convolutions: tuple[int | str, ...]
    widths: tuple[int, ...]
    latent_dim: int
    batch_norm: bool = False

    def maps(self) -> list[tuple[int, ...]]:
        """The input's shape, then the shape after each entry of `convolutions`."""
        shapes = [self.shape]
        for layer in self.convolutions:
            channels, height, width = shapes[-1]
            pooled = (channels, math.ceil(height / 2), math.ceil(width / 2))
            shapes.append(pooled if layer == POOL else (int(layer), height, width))
        return shapes

    def activation(self, channels: int) -> list[nn.Module]:
        return [nn.BatchNorm2d(channels), nn.ReLU()] if self.batch_norm else [nn.ReLU()]


def dense(*widths: int) -> nn.Sequential:
    """Linear layers with a ReLU between each two, and none after the last."""
    layers = [part for ends in pairwise(widths) for part in (nn.Linear(*ends), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Standardise(nn.Module):
    """Shift and scale by statistics of the training data; the identity until `learn` is called."""

    #: Clamping here keeps an absurd input absurd, but its activations finite.
    LIMIT = 1e6

    centre: Tensor
    scale: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        # Each column of a vector has its own units. The pixels of an image share theirs.
        size = shape if len(shape) == 1 else (1,)
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def learn(self, values: Array) -> None:
        columns = values if values.ndim == 2 else values[:2000].reshape(-1, 1)
        self.centre.copy_(torch.from_numpy(columns.mean(axis=0, dtype=np.float64)))
        self.scale.copy_(torch.from_numpy(column_scales(columns)))

    def forward(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.centre) / self.scale).clamp(-self.LIMIT, self.LIMIT)

    def undo(self, standardised: Tensor) -> Tensor:
        return standardised * self.scale + self.centre


def encoder(layout: Layout) -> nn.Sequential:
    """Ends at the latent, before any ReLU."""
    maps = layout.maps()
    layers: list[nn.Module] = []
    pending: list[nn.Module] = []
    for layer, (before, after) in zip(layout.convolutions, pairwise(maps), strict=True):
        if layer == POOL:
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
        else:
            # The activation waits for the pool: ReLU commutes with it, on a quarter the values.
            layers += [*pending, nn.Conv2d(before[0], after[0], 3, padding=1)]
            pending = layout.activation(after[0])
    stack = dense(math.prod(maps[-1]), *layout.widths, layout.latent_dim)
    return nn.Sequential(*layers, *pending, nn.Flatten(), *stack)


class PixelSigmoid(nn.Sigmoid):
    """Drops the vanishing gradients of saturated pixels. They change no weight, but decay into
    denormal numbers, on which a processor trains a convolutional decoder three times slower."""

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad:
            input.register_hook(lambda gradient: nn.functional.hardshrink(gradient, 1e-14))
        return super().forward(input)


class Decoder(nn.Module):
    """The encoder's layers in reverse, with nearest-neighbour upsampling for each pool."""

    def __init__(self, layout: Layout, sigmoid: bool) -> None:
        super().__init__()
        maps = layout.maps()
        self.dense = dense(layout.latent_dim, *reversed(layout.widths), math.prod(maps[-1]))
        self.map_shape = maps[-1]
        layers: list[nn.Module] = []
        pending: list[nn.Module] = [nn.ReLU()]
        steps = zip(layout.convolutions, pairwise(maps), strict=True)
        for layer, (before, after) in reversed(list(steps)):
            if layer == POOL:
                layers += [*pending, nn.Upsample(size=before[1:])]
                pending = []
            else:
                layers += [*pending, nn.Conv2d(after[0], before[0], 3, padding=1)]
                pending = layout.activation(before[0])
        self.rest = nn.Sequential(*layers, *([PixelSigmoid()] if sigmoid else []))

    def start_at(self, brightness: float) -> None:
        """Begin by drawing the mean pixel. From mid-grey, a decoder of dark images tends to rush
        into the sigmoid's flat end and stay there."""
        last = [part for part in self.modules() if isinstance(part, nn.Linear | nn.Conv2d)][-1]
        assert last.bias is not None
        nn.init.constant_(last.bias, float(torch.tensor(brightness).logit(eps=0.01)))

    def forward(self, latent: Tensor) -> Tensor:
        maps = self.dense(latent).reshape(-1, *self.map_shape)
        if len(self.rest) > 1:
            maps = maps.contiguous(memory_format=image_layout(maps.device))
        outputs: Tensor = self.rest(maps)
        return outputs


def image_layout(device: torch.device) -> torch.memory_format:
    """Channels last is faster. On MPS, BatchNorm2d's backward pass is broken in it (PyTorch's pull
    requests 181411 and 188371)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last
