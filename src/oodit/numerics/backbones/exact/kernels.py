"""The steps of `formula`, compiled. Numba fuses no multiplication with an addition, so they give
the same bits. Arrays of tokens have spare rows, to fill the last step of `ROWS`."""

import numpy as np

from oodit.core import Array
from oodit.numerics.backbones.exact import formula
from oodit.numerics.backbones.exact.weights import FINENESS, HEAD
from oodit.numerics.byte_products import HIGHEST_WEIGHT, LEVELS, PANEL, ROWS, multiply
from oodit.numerics.compiled import kernel, summing_kernel

_F = np.float32
_HALF, _TINY = _F(0.5), _F(formula.TINY)
_GELU_REACH, _GELU_TERMS = _F(formula.GELU_REACH), tuple(map(_F, formula.GELU_TERMS))
_DECAY_REACH, _DECAY_TERMS = _F(formula.DECAY_REACH), tuple(map(_F, formula.DECAY_TERMS))
_FULL, _KEY_LEVELS, _QUERY_LEVELS = formula.FULL_ATTENTION, formula.KEY_LEVELS, formula.QUERY_LEVELS


@kernel
def _ordered(bits: np.int32) -> np.int32:
    """A float's bits as a whole number that compares as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _extremes(row: Array) -> tuple[np.float32, np.float32]:
    """Those of whole numbers vectorise, where those of floats do not."""
    lowest, highest = np.int32(2**31 - 1), np.int32(-(2**31))
    for at in range(len(row)):
        key = _ordered(_F(row[at]).view(np.int32))
        lowest, highest = min(lowest, key), max(highest, key)
    return np.int32(_ordered(lowest)).view(_F), np.int32(_ordered(highest)).view(_F)


@summing_kernel
def _sums(whole: Array) -> tuple[float, float]:
    total = squares = 0.0
    for at in range(len(whole)):
        value = np.float64(whole[at])
        total += value
        squares += value * value
    return total, squares


@kernel
def normalise(tokens: Array, gain: Array, bias: Array, least: float, out: Array) -> None:
    for row in range(len(tokens)):
        token, made, share = tokens[row], out[row], 1 / len(gain)
        for at in range(len(token)):
            made[at] = np.floor(token[at] * _F(FINENESS) + _HALF)
        total, squares = _sums(made)
        mean = total * share
        centre = _F(mean * (1 / FINENESS))
        factor = _F(FINENESS / np.sqrt(squares * share - mean * mean + least))
        for at in range(len(token)):
            made[at] = (token[at] - centre) * factor * gain[at] + bias[at]


@kernel
def quantise(tokens: Array, levels: Array, lows: Array, steps: Array) -> None:
    for row in range(len(tokens)):
        token, made = tokens[row], levels[row]
        low, high = _extremes(token)
        span = max(high - low, _TINY)
        factor = _F(LEVELS) / span
        for at in range(len(token)):
            made[at] = np.int32((token[at] - low) * factor + _HALF)
        lows[row], steps[row] = low, span * _F(1 / LEVELS)


@kernel
def gelu(tokens: Array) -> None:
    for row in range(len(tokens)):
        token = tokens[row]
        for at in range(len(token)):
            near = min(max(token[at], -_GELU_REACH), _GELU_REACH)
            square, (a, b, c, d, e, f) = near * near, _GELU_TERMS
            total = ((((a * square + b) * square + c) * square + d) * square + e) * square + f
            token[at] *= near * total + _HALF


@kernel
def linear(
    levels: Array,
    lows: Array,
    steps: Array,
    layer: tuple[Array, Array, Array, Array],
    products: Array,
    out: Array,
    adds: bool,
) -> None:
    """`products` is (ROWS, outputs)."""
    weights, scales, sums, bias = layer
    for row in range(0, len(out), ROWS):
        for panel in range(len(weights)):
            multiply(levels, row, weights, panel, products, panel * PANEL)
        for r in range(min(ROWS, len(out) - row)):
            found, made, low, step = products[r], out[row + r], lows[row + r], steps[row + r]
            if adds:
                for at in range(len(made)):
                    made[at] += _F(found[at]) * scales[at] * step + (low * sums[at] + bias[at])
            else:
                for at in range(len(made)):
                    made[at] = _F(found[at]) * scales[at] * step + (low * sums[at] + bias[at])


@kernel
def _by_channel(side: Array, levels: Array, scale: Array) -> None:
    """Of one head's keys or values. The rows of `scale` get each channel's low and its step."""
    lows, steps, factors = scale[0], scale[1], scale[2]
    for at in range(len(lows)):
        lows[at] = steps[at] = side[0, at]
    for row in range(len(side)):
        token = side[row]
        for at in range(len(token)):
            lows[at], steps[at] = min(lows[at], token[at]), max(steps[at], token[at])
    for at in range(len(lows)):
        span = max(steps[at] - lows[at], _TINY)
        factors[at], steps[at] = _F(_KEY_LEVELS) / span, span * _F(1 / _KEY_LEVELS)
    for row in range(len(side)):
        token, made = side[row], levels[row]
        for at in range(len(token)):
            made[at] = np.int32((token[at] - lows[at]) * factors[at] + _HALF) - HIGHEST_WEIGHT


@kernel
def pack_head(
    sides: Array, levels: Array, keys: Array, key_sums: Array, values: Array, scales: Array
) -> None:
    """`sides` is (3, tokens, HEAD). The keys are packed as a column each, and the values a row."""
    count = sides.shape[1]
    _by_channel(sides[1], levels, scales[0])
    for row in range(count):
        token, panel, total = levels[row], keys[row // PANEL], np.int32(0)
        for at in range(HEAD):
            panel[at // 4, row % PANEL, at % 4] = token[at]
        for at in range(len(token)):
            total = np.int32(total + token[at])
        key_sums[row] = 128 * total
    _by_channel(sides[2], levels, scales[1])
    for four in range(values.shape[1]):
        made = values[0, four]
        for at in range(HEAD):
            for r in range(4):
                made[at, r] = levels[4 * four + r, at]


@kernel
def _weigh(logits: Array, key_sums: Array, unit: np.float32, high: Array, low: Array) -> np.int32:
    top, total = np.int32(-(2**31)), np.int32(0)
    for at in range(len(key_sums)):
        logits[at] -= key_sums[at]
        top = max(top, logits[at])
    for at in range(len(key_sums)):
        below = min(_F(np.int32(top - logits[at])) * unit, _DECAY_REACH)
        weight = (_DECAY_TERMS[0] * below + _DECAY_TERMS[1]) * below + _DECAY_TERMS[2]
        for _ in range(4):
            weight *= weight
        whole = np.int32(weight * _F(_FULL))
        high[at], low[at], total = whole >> 8, whole & 255, np.int32(total + whole)
    return total


@kernel
def attend(
    queries: Array,
    packed: tuple[Array, Array, Array, Array],
    space: tuple[Array, Array, Array, Array, Array],
    out: Array,
    head: int,
) -> None:
    """For as many queries as `out` has rows. `packed` is what `pack_head` filled."""
    keys, key_sums, values, scales = packed
    levels, logits, weights, mixed, per_row = space
    key_steps, lows, steps = scales[0, 1], scales[1, 0], scales[1, 1]
    for row in range(0, len(out), ROWS):
        count = min(ROWS, len(out) - row)
        for r in range(count):
            query, made = queries[row + r], levels[r]
            for at in range(len(query)):
                query[at] *= key_steps[at]
            low, high = _extremes(query)
            top = max(-low, high, _TINY)
            factor = _F(_QUERY_LEVELS) / top
            for at in range(len(query)):
                made[at] = np.int32(np.floor(query[at] * factor + _HALF)) + 128
            per_row[r] = top * _F(1 / _QUERY_LEVELS / HEAD**0.5)
        for panel in range(len(keys)):
            multiply(levels, 0, keys, panel, logits, panel * PANEL)
        for r in range(count):
            per_row[r] = _weigh(logits[r], key_sums, per_row[r], weights[r], weights[ROWS + r])
        multiply(weights, 0, values, 0, mixed, 0)
        multiply(weights, ROWS, values, 0, mixed, HEAD)
        for r in range(count):
            found, made, total = mixed[r], out[row + r, head], per_row[r]
            for at in range(len(made)):
                level = (_F(found[at]) * _F(256) + _F(found[HEAD + at])) / total
                made[at] = (level + _F(HIGHEST_WEIGHT)) * steps[at] + lows[at]
