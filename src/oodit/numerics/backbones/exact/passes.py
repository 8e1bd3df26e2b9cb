"""One picture through the exact pass: by the kernels where those are fast, and else by torch."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch

from oodit.core import Array
from oodit.numerics.backbones.exact import kernels
from oodit.numerics.backbones.exact.formula import Formula, Read, folding
from oodit.numerics.backbones.exact.weights import HEAD, Block, Linear, Norm, Weights
from oodit.numerics.byte_products import HIGHEST_WEIGHT, PANEL, ROWS, has_fast_products, rounded_up

#: This many tokens go through the wide layers together, which keeps them in the cache.
_AT_ONCE = 8 * ROWS
#: So many products of a level and a weight add up exactly in float32.
_EXACT_TERMS = 1024


class InTorch(Formula):
    def __init__(self, device: Any = "cpu") -> None:
        self.device = torch.device(device)
        if self.device.type != "cpu":
            self.queries_at_once = 2**12

    def constant(self, values: Any, dtype: type = np.float32) -> Any:
        return torch.from_numpy(np.array(values, dtype, copy=None)).to(self.device)

    def cast(self, values: Any, dtype: type) -> Any:
        return values.to(getattr(torch, np.dtype(dtype).name))

    def each(self, function: str, *values: Any) -> Any:
        return getattr(torch, function)(*values)

    def over(self, function: str, values: Any, axis: int) -> Any:
        return getattr(torch, function)(values, axis, keepdim=True)

    def arranged(self, values: Any, shape: Sequence[int], order: Sequence[int] = ()) -> Any:
        return values.reshape(shape).permute(*order or range(len(shape)))

    def part(self, values: Any, start: int, stop: int) -> Any:
        return values[start:stop]

    def joined(self, *values: Any) -> Any:
        return torch.cat(values)

    def for_each(self, function: Callable[[Any], Any], stack: Any) -> Any:
        return torch.stack([function(each) for each in stack])

    def product(self, levels: Any, weights: Any) -> Any:
        pairs = zip(levels.split(_EXACT_TERMS, -1), weights.split(_EXACT_TERMS, -2), strict=True)
        first, *others = (left @ right.float() for left, right in pairs)
        return sum(map(torch.Tensor.int, others), first.int()).float() if others else first


def exact_outputs(weights: Weights, pixels: Array, read: Read, device: torch.device) -> list[Array]:
    """As `Formula.outputs`, from bytes whose sides are whole patches."""
    if device.type == "cpu" and has_fast_products():
        return _compiled_outputs(weights, pixels, read)
    steps = InTorch(device if device.type == "cuda" else "cpu")  # others lack doubles
    found = steps.outputs(weights, steps.constant(pixels), pixels.shape[:2], read)
    return [each.cpu().numpy() for each in found]


def _compiled_outputs(weights: Weights, pixels: Array, read: Read) -> list[Array]:
    states = compiled_states(weights, pixels, read.depth(weights), read.block)
    found = [_normalised(weights.last_norm, states[-1][:1])] if read.latent else []
    if read.block:
        pieces, norm = folding(weights.width, read.width)
        folded = reduce(np.add, np.hsplit(states[read.block - 1][1:], pieces))
        whole = np.floor(_normalised(norm, folded) + np.float32(0.5))
        found.append(whole.clip(-HIGHEST_WEIGHT, HIGHEST_WEIGHT))
    return found


def _normalised(norm: Norm, tokens: Array) -> Array:
    out = np.empty_like(tokens)
    kernels.normalise(tokens, *norm, out)
    return out


def compiled_states(weights: Weights, pixels: Array, depth: int, whole: int) -> list[Array]:
    """As `Formula.states`. Past the first `whole` blocks, the last has only its class token."""
    patch, width = weights.patch, weights.width
    rows, columns = (side // patch for side in pixels.shape[:2])
    tokens = weights.start(rows, columns).copy()
    cut = pixels.reshape(rows, patch, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
    levels = np.zeros((len(cut) + ROWS, rounded_up(cut.shape[1], 4)), np.uint8)
    levels[: len(cut), : cut.shape[1]] = cut
    lows, steps = np.zeros(len(cut), np.float32), np.ones(len(cut), np.float32)
    for layer in weights.embedding:
        products = np.empty((ROWS, width), np.int32)
        kernels.linear(levels, lows, steps, layer.for_kernel, products, tokens[1:], True)
    states = []
    for count, block in enumerate(weights.blocks[:depth], 1):
        tokens = _block(block, tokens, 1 if whole < count == depth else len(tokens))
        states.append(tokens)
    return states


def _linear(layer: Linear, tokens: Array, onto: Array | None = None) -> Array:
    levels = np.zeros((len(tokens) + ROWS, tokens.shape[1]), np.uint8)
    lows, steps = np.empty((2, len(tokens)), np.float32)
    kernels.quantise(tokens, levels, lows, steps)
    out = np.empty((len(tokens), len(layer.bias)), np.float32) if onto is None else onto
    products = np.empty((ROWS, len(layer.bias)), np.int32)
    kernels.linear(levels, lows, steps, layer.for_kernel, products, out, onto is not None)
    return out


def _block(block: Block, tokens: Array, wanted: int) -> Array:
    normalised, heads = _normalised(block.before_attention, tokens), tokens.shape[1] // HEAD
    sides = np.empty((heads, 3, len(tokens), HEAD), np.float32)
    for start in range(0, len(tokens), _AT_ONCE):
        spread = _linear(block.spread, normalised[start : start + _AT_ONCE])
        sides[:, :, start : start + _AT_ONCE] = spread.reshape(-1, 3, heads, HEAD).swapaxes(0, 2)
    mixed, tokens = _attention(sides, wanted), tokens[:wanted].copy()
    for start in range(0, wanted, _AT_ONCE):
        some = _linear(block.mix, mixed[start : start + _AT_ONCE], tokens[start : start + _AT_ONCE])
        wide = _linear(block.widen, _normalised(block.before_widening, some))
        kernels.gelu(wide)
        _linear(block.narrow, wide, some)
    return tokens


def _attention(sides: Array, wanted: int) -> Array:
    heads, _, count, _ = sides.shape
    in_panels, in_fours = rounded_up(count, PANEL), rounded_up(count, 4)
    levels = np.zeros((in_fours, HEAD), np.int8)
    packed = (
        np.zeros((in_panels // PANEL, HEAD // 4, PANEL, 4), np.int8),
        np.empty(count, np.int32),
        np.empty((1, in_fours // 4, HEAD, 4), np.int8),
        np.empty((2, 3, HEAD), np.float32),
    )
    space = (
        np.zeros((ROWS, HEAD), np.uint8),
        np.empty((ROWS, in_panels), np.int32),
        np.zeros((2 * ROWS, in_fours), np.uint8),
        np.empty((ROWS, 2 * HEAD), np.int32),
        np.empty(ROWS, np.float32),
    )
    mixed = np.empty((wanted, heads, HEAD), np.float32)
    for head, of_head in enumerate(sides):
        kernels.pack_head(of_head, levels, *packed)
        kernels.attend(of_head[0], packed, space, mixed, head)
    return mixed.reshape(wanted, -1)
