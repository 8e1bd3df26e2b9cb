"""Linear layers in 8-bit arithmetic.

Each token is scaled by its own range, so it does not matter what else is in its batch. Weights get
only 7 bits: a processor without VNNI adds pairs of products in 16 bits, which 8 would overflow. The
sums are then exact whole numbers, and so every processor computes the same layer.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from oodit.core import Array
from oodit.numerics.compiled import kernel

LEVELS = 255


@kernel
def _ordered(bits: np.int32) -> np.int32:
    """A float's bits as a whole number that compares as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def quantise(rows: Array, bits: Array, levels: Array, lows: Array, steps: Array) -> None:
    """Each row becomes `low + step * levels`. `bits` are the rows seen as int32, whose extremes
    vectorise where those of floats do not."""
    for row in range(len(rows)):
        lowest, highest = np.int32(2**31 - 1), np.int32(-(2**31))
        for column in range(rows.shape[1]):
            key = _ordered(bits[row, column])
            lowest, highest = min(lowest, key), max(highest, key)
        low = np.int32(_ordered(lowest)).view(np.float32)
        high = np.int32(_ordered(highest)).view(np.float32)
        step = max(high - low, np.float32(1e-30)) / np.float32(LEVELS)
        factor = np.float32(1) / step
        for column in range(rows.shape[1]):
            levels[row, column] = np.int32((rows[row, column] - low) * factor + np.float32(0.5))
        lows[row], steps[row] = low, step


@kernel
def dequantise(
    products: Array, lows: Array, steps: Array, scales: Array, sums: Array, bias: Array
) -> None:
    """In place, from the products of levels to the layer's output."""
    for row in range(len(products)):
        low, step, output = lows[row], steps[row], products[row]
        for column in range(len(output)):
            output[column] = output[column] * scales[column] * step + (
                low * sums[column] + bias[column]
            )


_HIGHEST_WEIGHT = 63
#: A narrower layer gains less than its rounding costs.
_LEAST_WIDTH = 128


class Int8Linear(nn.Module):
    levels: Tensor
    scales: Tensor
    sums: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        scales = weight.abs().amax(dim=1).clamp(min=1e-30) / _HIGHEST_WEIGHT
        levels = (weight / scales[:, None]).round()
        bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()
        self.register_buffer("levels", levels.to(torch.int8))
        self.register_buffer("scales", scales)
        self.register_buffer("sums", levels.sum(dim=1) * scales)
        self.register_buffer("bias", bias)
        self._packed = _pack(self.levels) if has_fast_kernel() else None

    @property
    def weight(self) -> Tensor:
        """Some models ask a layer for its weight's type, or multiply by it themselves."""
        return self.levels * self.scales[:, None]

    def forward(self, input: Tensor) -> Tensor:
        if self._packed is None or input.device.type != "cpu" or torch.compiler.is_compiling():
            return self._in_floats(input)
        rows = input.detach().reshape(-1, input.shape[-1]).contiguous().numpy()
        levels, (lows, steps) = np.empty(rows.shape, np.uint8), np.empty((2, len(rows)), np.float32)
        quantise(rows, rows.view(np.int32), levels, lows, steps)
        output = _product(torch.from_numpy(levels), self._packed)
        dequantise(
            output.numpy(), lows, steps, self.scales.numpy(), self.sums.numpy(), self.bias.numpy()
        )
        return output.view(*input.shape[:-1], -1)

    def _in_floats(self, input: Tensor) -> Tensor:
        """The same arithmetic, for a GPU, another processor, or an ONNX graph."""
        low, high = input.amin(dim=-1, keepdim=True), input.amax(dim=-1, keepdim=True)
        step = (high - low).clamp(min=1e-30) / LEVELS
        levels = ((input - low) * (1 / step) + 0.5).floor()
        return levels @ self.levels.float().T * self.scales * step + (low * self.sums + self.bias)


def _pack(levels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    packed = torch.ops.onednn.qlinear_prepack(levels, None)
    return packed, torch.ones(1), torch.zeros(1, dtype=torch.long)


def _product(levels: Tensor, packed: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        levels, 1.0, 0, *packed, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return product


@cache
def has_fast_kernel() -> bool:
    """Whether this torch multiplies bytes quickly here. Its operator for that is not public, so it
    is tried on the largest sums."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    levels = torch.full((4, _LEAST_WIDTH), LEVELS, dtype=torch.uint8)
    weights = torch.full((16, _LEAST_WIDTH), _HIGHEST_WEIGHT, dtype=torch.int8)
    try:
        found = _product(levels, _pack(weights))
    except (AttributeError, RuntimeError):
        return False
    return bool((found == LEVELS * _HIGHEST_WEIGHT * _LEAST_WIDTH).all())


def wide_layers(network: nn.Module) -> dict[str, nn.Linear]:
    return {
        name: part
        for name, part in network.named_modules()
        if type(part) is nn.Linear and min(part.weight.shape) >= _LEAST_WIDTH
    }


def gains_from_int8(network: nn.Module) -> bool:
    """Whether such layers do most of its work. Convolutions stay as they are."""
    tables = sum(p.weight.numel() for p in network.modules() if isinstance(p, nn.Embedding))
    wide = sum(part.weight.numel() for part in wide_layers(network).values())
    return 2 * wide > sum(weights.numel() for weights in network.parameters()) - tables


def to_int8(network: nn.Module, head: str | None) -> None:
    """In place. The layer named `head` stays as it is."""
    for name, linear in wide_layers(network).items():
        if name != head:
            owner, _, attribute = name.rpartition(".")
            setattr(network.get_submodule(owner), attribute, Int8Linear(linear))
