"""Images made unknown on purpose: stand-ins for unknown data in an audit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

from oodit.core import Array
from oodit.numerics.pixels import channels_first, full_scale

#: Takes one image, as floats with the channels first.
Shift = Callable[[Array, Generator], Array]


def _noisy(image: Array, random: Generator) -> Array:
    return image + random.normal(0, image.std() / 2, image.shape)


def _blurred(image: Array, random: Generator) -> Array:
    from scipy.ndimage import gaussian_filter

    return np.asarray(gaussian_filter(image, (0, image.shape[1] / 20, image.shape[2] / 20)))


def _upside_down(image: Array, random: Generator) -> Array:
    return image[:, ::-1]


def _shuffled_tiles(image: Array, random: Generator) -> Array:
    for axis in (1, 2):
        strips = np.array_split(image, 3, axis)
        image = np.concatenate([strips[i] for i in np.roll(range(3), random.integers(1, 3))], axis)
    return image


_SHIFTS: dict[str, Shift] = {
    "noise": _noisy,
    "blur": _blurred,
    "upside down": _upside_down,
    "tiles moved": _shuffled_tiles,
}


def shifted_images(originals: Any, random: Generator) -> dict[str, Any]:
    return {name: _on_images(shift, originals, random) for name, shift in _SHIFTS.items()}


def _on_images(shift: Shift, originals: Any, random: Generator) -> Any:
    """The shifted images in the form of the originals: an array in its layout, or PIL images."""
    if isinstance(originals, list):
        arrays = (_on_images(shift, np.asarray(image)[None], random) for image in originals)
        return [Image.fromarray(array[0]) for array in arrays]
    shifted = originals.copy()
    low, high = originals.min(), max(originals.max(), full_scale(originals.dtype))
    for image in channels_first(shifted):
        image[...] = np.clip(shift(image.astype(np.float32), random), low, high)
    return shifted
