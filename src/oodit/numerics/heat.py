"""The colours of a map. They are fixed, so that a good image looks calm."""

import numpy as np
from PIL import Image

from oodit.core import Array

#: A pixel's number in the palette is the map's value times this.
STEPS_TO_ONE = 50
_VALUES = [0, 0.6, 1, 1.5, 2.5, 5.1]
_COLOURS = [
    (8, 16, 48),
    (24, 60, 130),
    (250, 210, 50),
    (240, 100, 20),
    (200, 0, 30),
    (255, 190, 230),
]
#: Laid over an image, a map begins to show at the first value, and covers most at the second.
_SHOWS, _MOST_OPAQUE = (0.7, 1.4), 0.65


def coloured(pixels: Array) -> Image.Image:
    """With a palette, so that a program can still read the values."""
    image = Image.fromarray(np.rint(pixels * STEPS_TO_ONE).clip(0, 255).astype(np.uint8))
    values = np.arange(256) / STEPS_TO_ONE
    palette = [np.interp(values, _VALUES, channel) for channel in zip(*_COLOURS, strict=True)]
    image.putpalette(np.column_stack(palette).astype(np.uint8).tobytes())
    return image


def laid_over(image: Image.Image, pixels: Array) -> Image.Image:
    """`pixels` has the image's size."""
    opacity = np.interp(pixels, _SHOWS, [0, 255 * _MOST_OPAQUE]).astype(np.uint8)
    heat = coloured(np.maximum(pixels, 1)).convert("RGB")
    return Image.composite(heat, image.convert("RGB"), Image.fromarray(opacity))
