"""The stretch of pixel values that runs from black to white.

A thermal camera or a 12-bit sensor uses a sliver of what its type can hold. The fit finds that
sliver once, so that no later image or batch has a say in the scale.
"""

import math

import numpy as np

from oodit.core import Array
from oodit.numerics.pixels import full_scale

#: The low end and the high end, in shares of the type's white.
Window = list[float]

_VALUES_FROM_EACH = 20_000
#: Pixels that span this share of their type's range are taken as they are.
_ENOUGH_CONTRAST = 0.25
#: How far past the window, in its own widths, a value still counts for more.
FARTHEST = 20.0
#: Float files mark a gap with a value near the end of their range.
_NO_DATA = 1e30


def sample_values(pixels: Array) -> Array:
    """Of one image or several, in their own type."""
    flat = pixels.reshape(-1)
    return flat[np.random.default_rng(0).integers(len(flat), size=_VALUES_FROM_EACH)]


def find_window(samples: list[Array]) -> Window | None:
    """None if the values are best left on their type's scale."""
    samples = [sample for sample in samples if _is_finer_than_bytes(sample)]
    if not samples:
        return None
    shares = np.concatenate([s.astype(np.float64) / full_scale(s.dtype) for s in samples])
    shares = shares[np.abs(shares) < _NO_DATA]
    if not len(shares) or shares.min() == shares.max():
        return None
    low, high = np.quantile(shares, [0.001, 0.999]).tolist()
    if low == high:
        low, high = float(shares.min()), float(shares.max())
    if low >= 0 and high <= 1 and high - low >= _ENOUGH_CONTRAST:
        return None
    if 0 <= low < high / 4:
        return _from_black(high, samples[0].dtype)
    room = (high - low) / 2  # for what is hotter or colder than anything known
    return [low - room, high + room]


def _is_finer_than_bytes(sample: Array) -> bool:
    if sample.dtype.kind == "f":
        return True
    if sample.dtype.itemsize == 2:  # not bytes that were widened
        return bool(np.any(sample % 257) and np.any(sample % 256))
    return bool(sample.dtype.itemsize > 2 and (sample.min() < 0 or sample.max() > 255))


def _from_black(high: float, dtype: np.dtype[np.generic]) -> Window | None:
    """Up to the white of the sensor, which has an even number of bits."""
    white = full_scale(dtype)
    if dtype.kind == "f" and high < 1:
        return [0.0, min(1.0, 1.5 * high)]
    top = (4 ** math.ceil(math.log(high * white + 1, 4) - 1e-9) - 1) / white
    return None if top == 1 else [0.0, top]


def windowed(shares: Array, window: Window) -> Array:
    low, high = window
    with np.errstate(over="ignore"):
        moved = (shares - np.float32(low)) / np.float32(high - low)
    bounded: Array = np.clip(moved, -FARTHEST, FARTHEST)
    return bounded
