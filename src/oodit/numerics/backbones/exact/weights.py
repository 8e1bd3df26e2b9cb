"""The weights of a DINOv2, as the exact pass reads them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from oodit.core import Array
from oodit.numerics.byte_products import HIGHEST_WEIGHT, PANEL, packed

#: Floats are rounded to steps of one over this before they are summed.
FINENESS = 2**14
HEAD = PANEL


@dataclass(frozen=True, eq=False)
class Linear:
    #: (outputs, inputs), int8. Each row is in units of its scale.
    levels: Array
    scales: Array
    bias: Array

    @classmethod
    def of(cls, weights: Array, bias: Array) -> "Linear":
        scales = (np.maximum(np.abs(weights).max(axis=1), 1e-30) / HIGHEST_WEIGHT).astype("f4")
        return cls(np.rint(weights / scales[:, None]).astype(np.int8), scales, bias.astype("f4"))

    @cached_property
    def sums(self) -> Array:
        return np.asarray(self.levels.sum(axis=1).astype(np.float32) * self.scales)

    @cached_property
    def for_kernel(self) -> tuple[Array, Array, Array, Array]:
        return packed(self.levels), self.scales, self.sums, self.bias


class Norm(NamedTuple):
    gain: Array
    bias: Array
    #: What is added to the variance, in steps of `FINENESS`.
    least: float


class Block(NamedTuple):
    before_attention: Norm
    #: To the queries, the keys and the values, side by side.
    spread: Linear
    mix: Linear
    before_widening: Norm
    widen: Linear
    narrow: Linear


def _array(tensor: torch.Tensor) -> Array:
    return tensor.detach().cpu().numpy().astype(np.float64)


def _norm(layer: Any) -> Norm:
    gain, bias = (_array(each).astype(np.float32) for each in (layer.weight, layer.bias))
    return Norm(gain, bias, layer.eps * FINENESS**2)


def _linear(layers: list[nn.Linear], scale: Any = None) -> Linear:
    factors = np.ones(1) if scale is None else _array(scale.lambda1)
    weights = np.concatenate([_array(layer.weight) for layer in layers])
    bias = np.concatenate([_array(layer.bias) for layer in layers])
    return Linear.of(weights * factors[:, None], bias * factors)


def _block(layer: Any) -> Block:
    # Their names differ between releases of transformers, but their order does not.
    *spread, mix, widen, narrow = (part for part in layer.modules() if type(part) is nn.Linear)
    return Block(
        _norm(layer.norm1),
        _linear(spread),
        _linear([mix], layer.layer_scale1),
        _norm(layer.norm2),
        _linear([widen]),
        _linear([narrow], layer.layer_scale2),
    )


def _rounded(values: Array) -> Array:
    """The last bits of a sum of doubles may differ between processors. These do not."""
    return np.asarray(np.rint(values * FINENESS) / FINENESS, np.float32)


def suits(network: Any) -> bool:
    config = network.config
    return (
        type(network).__name__ == "Dinov2Model"
        and config.hidden_size == HEAD * config.num_attention_heads
        and (config.hidden_act, config.use_swiglu_ffn, config.qkv_bias) == ("gelu", False, True)
        and config.num_channels == 3
        and isinstance(config.patch_size, int)
        and isinstance(config.mlp_ratio, int)
    )


class Weights:
    def __init__(self, network: Any, black: Array, white: Array) -> None:
        """`black` and `white` are what the network's own preprocessing makes of those colours."""
        self.patch, self.width = network.config.patch_size, network.config.hidden_size
        self.blocks = [_block(layer) for layer in network.encoder.layer]
        self.last_norm = _norm(network.layernorm)
        embeddings = network.embeddings
        self._class_token = _array(embeddings.cls_token)[0]
        self._positions = _array(embeddings.position_embeddings)[0]
        self._starts: dict[tuple[int, int], Array] = {}
        projection = embeddings.patch_embeddings.projection
        filters = _array(projection.weight).transpose(0, 2, 3, 1)
        bias = _rounded(_array(projection.bias) + (filters * black).sum(axis=(1, 2, 3)))
        of_levels = (filters * (white - black) / 255).reshape(self.width, -1)
        # Pixels are levels already. A second layer takes up what rounding the first one lost.
        coarse = Linear.of(of_levels, bias)
        lost = of_levels - coarse.levels * coarse.scales[:, None].astype(np.float64)
        self.embedding = coarse, Linear.of(lost, 0 * bias)

    def start(self, rows: int, columns: int) -> Array:
        """The class token and each patch's position, for a picture of that many patches."""
        if (rows, columns) not in self._starts:
            side = round((len(self._positions) - 1) ** 0.5)
            grid = torch.tensor(self._positions[1:].T.reshape(1, -1, side, side))
            stretched = nn.functional.interpolate(grid, (rows, columns), mode="bicubic").numpy()
            first = self._class_token + self._positions[:1]
            tokens = np.concatenate([first, stretched.reshape(self.width, -1).T])
            self._starts[rows, columns] = np.ascontiguousarray(_rounded(tokens))
        return self._starts[rows, columns]
