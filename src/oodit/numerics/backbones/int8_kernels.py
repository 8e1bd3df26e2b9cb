"""From floats to bytes and back, each in one pass over the data."""

import numpy as np

from oodit.arrays import Array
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
