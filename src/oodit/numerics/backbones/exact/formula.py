"""The definition of the exact pass, on the tensors of torch or of an ONNX graph.

The order of its operations is part of the model format, and `kernels` keeps to it.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from operator import add
from typing import Any, NamedTuple

import numpy as np

from oodit.numerics.backbones.exact.weights import FINENESS, HEAD, Block, Linear, Norm, Weights
from oodit.numerics.byte_products import HIGHEST_WEIGHT, LEVELS
from oodit.numerics.geometry.coreset import UNIT_LENGTH

#: Within this of 0, the normal distribution is a half plus x times this polynomial in x squared,
#: which gives the GELU to 0.001. The highest power comes first.
GELU_REACH = 3.75
GELU_TERMS = (-4.9326739e-07, 2.7014398e-05, -6.1905459e-4, 7.8551421e-3, -0.062587402, 0.39644575)
#: Up to this, exp(-x) is the 16th power of this polynomial, to 0.003. Beyond, it counts as 0.
DECAY_REACH = 12.0
DECAY_TERMS = (0.00159145, -0.06181863, 1.0)
#: Attention gets 16 bits, as two bytes. With one, a thousand faint weights would all round to 0.
FULL_ATTENTION = 65535
KEY_LEVELS, QUERY_LEVELS, TINY = 2 * HIGHEST_WEIGHT, 127, 1e-20


class Read(NamedTuple):
    """What is wanted of a picture."""

    latent: bool
    #: The patches are the tokens after this many blocks, with at most `width` values. 0 for none.
    block: int = 0
    width: int = 0

    def depth(self, weights: Weights) -> int:
        return len(weights.blocks) if self.latent else self.block


def folding(width: int, most: int) -> tuple[int, Norm]:
    """In how many pieces a token is added up onto that many values, and how it is then scaled."""
    pieces = next(n for n in range(1, width + 1) if width % n == 0 and width <= n * most)
    gain = np.full(width // pieces, UNIT_LENGTH / (width // pieces) ** 0.5, np.float32)
    return pieces, Norm(gain, 0 * gain, 1.0)


class Formula:
    """A subclass writes the steps that raise NotImplementedError. Tensors are float32, and have
    the operators of arithmetic."""

    #: So many keep their weights in a processor's cache. It changes no result.
    queries_at_once = 192

    def constant(self, values: Any, dtype: type = np.float32) -> Any:
        raise NotImplementedError

    def cast(self, values: Any, dtype: type) -> Any:
        raise NotImplementedError

    def each(self, function: str, *values: Any) -> Any:
        """`floor`, `sqrt`, `abs`, `minimum` or `maximum`."""
        raise NotImplementedError

    def over(self, function: str, values: Any, axis: int) -> Any:
        """`amin`, `amax` or `sum`. The axis stays."""
        raise NotImplementedError

    def arranged(self, values: Any, shape: Sequence[int], order: Sequence[int] = ()) -> Any:
        """Reshaped, and then with its axes in that order."""
        raise NotImplementedError

    def part(self, values: Any, start: int, stop: int) -> Any:
        """Along the first axis."""
        raise NotImplementedError

    def joined(self, *values: Any) -> Any:
        raise NotImplementedError

    def for_each(self, function: Callable[[Any], Any], stack: Any) -> Any:
        """The stack of what it makes of each."""
        raise NotImplementedError

    def product(self, levels: Any, weights: Any) -> Any:
        """Of two matrices. It is exact, and then rounded once."""
        raise NotImplementedError

    def outputs(self, weights: Weights, pixels: Any, size: Sequence[int], read: Read) -> list[Any]:
        """The latent and then the patches, if they are read, of one picture of that size."""
        grid = [side // weights.patch for side in size]
        states = self.states(weights, pixels, grid, read.depth(weights))
        found = [self.latent(weights, states[-1])] if read.latent else []
        if read.block:
            found.append(self.patches(weights, states[read.block - 1], prod(grid), read.width))
        return found

    def states(self, weights: Weights, pixels: Any, grid: Sequence[int], depth: int) -> list[Any]:
        """The tokens after each block, from one picture's (height, width, 3) levels."""
        (rows, columns), patch, width = grid, weights.patch, weights.width
        cut = self.arranged(pixels, [rows, patch, columns, 3 * patch], [0, 2, 1, 3])
        levels = self.arranged(cut, [rows * columns, -1])
        start = self.constant(weights.start(rows, columns))
        patches = self.part(start, 1, 1 + rows * columns)
        for layer in weights.embedding:
            patches = patches + self._dequantised(layer, levels, self.constant(0), self.constant(1))
        states = [self.joined(self.part(start, 0, 1), patches)]
        for block in weights.blocks[:depth]:
            states.append(self._block(block, states[-1], 1 + rows * columns, width))
        return states[1:]

    def latent(self, weights: Weights, last: Any) -> Any:
        return self.normalised(weights.last_norm, self.part(last, 0, 1))

    def patches(self, weights: Weights, tokens: Any, count: int, width: int) -> Any:
        """(count, width): centred, and as whole numbers of about the length `UNIT_LENGTH`."""
        pieces, norm = folding(weights.width, width)
        cut = self.arranged(self.part(tokens, 1, 1 + count), [count, pieces, -1], [1, 0, 2])
        folded = reduce(add, (self.part(cut, piece, piece + 1) for piece in range(pieces)))
        whole = self.rounded(self.normalised(norm, self.arranged(folded, [count, -1])))
        return self._clipped(whole, -HIGHEST_WEIGHT, HIGHEST_WEIGHT)

    def _block(self, block: Block, tokens: Any, count: int, width: int) -> Any:
        spread = self._linear(block.spread, self.normalised(block.before_attention, tokens))
        tokens = tokens + self._linear(block.mix, self._attention(spread, count, width))
        wide = self._linear(block.widen, self.normalised(block.before_widening, tokens))
        near = self._clipped(wide, -GELU_REACH, GELU_REACH)
        share = near * self._polynomial(GELU_TERMS, near * near) + self.constant(0.5)
        return tokens + self._linear(block.narrow, wide * share)

    def normalised(self, norm: Norm, tokens: Any) -> Any:
        def double(value: float) -> Any:
            return self.constant(value, np.float64)

        whole = self.cast(self.rounded(tokens * self.constant(FINENESS)), np.float64)
        mean = self.over("sum", whole, -1) * double(1 / len(norm.gain))
        squares = self.over("sum", whole * whole, -1) * double(1 / len(norm.gain))
        spread = self.each("sqrt", squares - mean * mean + double(norm.least))
        centre = self.cast(mean * double(1 / FINENESS), np.float32)
        factor = self.cast(double(FINENESS) / spread, np.float32)
        return (tokens - centre) * factor * self.constant(norm.gain) + self.constant(norm.bias)

    def rounded(self, values: Any) -> Any:
        return self.each("floor", values + self.constant(0.5))

    def _clipped(self, values: Any, low: float, high: float) -> Any:
        raised = self.each("maximum", values, self.constant(low))
        return self.each("minimum", raised, self.constant(high))

    def _polynomial(self, terms: Sequence[float], values: Any) -> Any:
        total = self.constant(terms[0])
        for term in terms[1:]:
            total = total * values + self.constant(term)
        return total

    def _quantised(self, values: Any, axis: int, top: int) -> tuple[Any, Any, Any]:
        """Levels from 0 to `top`, the value of 0, and that of a step."""
        low = self.over("amin", values, axis)
        span = self.each("maximum", self.over("amax", values, axis) - low, self.constant(TINY))
        levels = self.rounded((values - low) * (self.constant(top) / span))
        return levels, low, span * self.constant(1 / top)

    def _linear(self, layer: Linear, tokens: Any) -> Any:
        return self._dequantised(layer, *self._quantised(tokens, -1, LEVELS))

    def _dequantised(self, layer: Linear, levels: Any, low: Any, step: Any) -> Any:
        products = self.product(levels, self.constant(layer.levels.T, np.int8))
        offsets = low * self.constant(layer.sums) + self.constant(layer.bias)
        return products * self.constant(layer.scales) * step + offsets

    def _attention(self, spread: Any, count: int, width: int) -> Any:
        heads = width // HEAD
        sides = self.arranged(spread, [count, 3, heads, HEAD], [2, 1, 0, 3])
        mixed = self.for_each(partial(self._head, count=count), sides)
        return self.arranged(self.arranged(mixed, [heads, count, HEAD], [1, 0, 2]), [count, width])

    def _head(self, sides: Any, count: int) -> Any:
        constant, middle = self.constant, self.constant(HIGHEST_WEIGHT)
        queries, keys, values = (
            self.arranged(self.part(sides, at, at + 1), [count, HEAD]) for at in range(3)
        )
        # Each channel of the keys has its own scale, which the queries take over. Its offset is the
        # same for every key, and so has no effect.
        keys, _, key_step = self._quantised(keys, 0, KEY_LEVELS)
        keys = self.arranged(keys - middle, [count, HEAD], [1, 0])
        queries = queries * key_step
        top = self.each("maximum", self.over("amax", self.each("abs", queries), -1), constant(TINY))
        queries = self.rounded(queries * (constant(QUERY_LEVELS) / top)) + constant(128)
        shifts = constant(128) * self.over("sum", keys, 0)
        units = top * constant(1 / QUERY_LEVELS / HEAD**0.5)
        values, low, step = self._quantised(values, 0, KEY_LEVELS)
        keys, values, pieces = self.cast(keys, np.int8), self.cast(values - middle, np.int8), []
        for start in range(0, count, self.queries_at_once):
            some, unit = (
                self.part(a, start, start + self.queries_at_once) for a in (queries, units)
            )
            logits = self.product(some, keys) - shifts
            pieces.append(self._mean(values, (self.over("amax", logits, -1) - logits) * unit))
        return (self.joined(*pieces) + middle) * step + low

    def _mean(self, values: Any, below: Any) -> Any:
        """Weighted by exp(-below)."""
        constant = self.constant
        weights = self._polynomial(DECAY_TERMS, self.each("minimum", below, constant(DECAY_REACH)))
        for _ in range(4):
            weights = weights * weights
        weights = self.each("floor", weights * constant(FULL_ATTENTION))
        high = self.each("floor", weights * constant(1 / 256))
        low = weights - high * constant(256)
        total = self.over("sum", high, -1) * constant(256) + self.over("sum", low, -1)
        return (self.product(high, values) * constant(256) + self.product(low, values)) / total
