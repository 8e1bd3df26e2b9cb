"""Moving between PIL images and arrays of pixels."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from oodit.core import Array
from oodit.errors import InputError

GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")
#: It resizes a photo that is read in detail. It is part of the model format.
DETAIL_FILTER = Image.Resampling.BICUBIC


def eight_bit(image: Image.Image) -> Image.Image:
    mode = "L" if image.mode in GREY_MODES else "RGB"
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        shares = np.asarray(image) / (1 if image.mode == "F" else 65535)
        return Image.fromarray(_to_bytes(np.nan_to_num(shares)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def channels_first(images: Array) -> Array:
    """(images, channels, height, width), from that, channels last, or no channel axis."""
    if images.ndim == 3:
        return images[:, None]
    _, first, middle, last = images.shape
    if (first in (1, 3, 4)) != (last in (1, 3, 4)):
        is_last = last in (1, 3, 4)
    else:
        is_last = last < first or (first == middle and middle != last)
    return np.moveaxis(images, 3, 1) if is_last else images


def full_scale(dtype: np.dtype[Any]) -> int:
    """The value of white. It follows the type alone, never a batch's range."""
    return 1 if dtype.kind in "bf" else 65535 if dtype.itemsize == 2 else 255


def as_shares(pixels: Array) -> Array:
    """float32, in shares of the type's white."""
    with np.errstate(over="ignore"):
        shares: Array = pixels.astype(np.float32) / np.float32(full_scale(pixels.dtype))
    return shares


def unit_pixels(images: Array) -> Array:
    return as_shares(channels_first(images))


@lru_cache(maxsize=64)
def averaging_matrix(before: int, after: int) -> Array:
    """(after, before): each new pixel is the mean of the stretch of old ones that it covers."""
    edges, old = np.linspace(0, before, after + 1)[:, None], np.arange(before)
    overlap = np.clip(np.minimum(edges[1:], old + 1) - np.maximum(edges[:-1], old), 0, None)
    matrix: Array = (overlap * after / before).astype(np.float32)
    return matrix


@lru_cache(maxsize=64)
def interpolation_matrix(before: int, after: int) -> Array:
    """(after, before): each new pixel lies on the line between the two old ones around it."""
    if after <= before:
        return averaging_matrix(before, after)
    places = np.clip((np.arange(after) + 0.5) * before / after - 0.5, 0, before - 1)
    return np.asarray(np.maximum(1 - np.abs(places[:, None] - np.arange(before)), 0), np.float32)


def interpolated(grid: Array, size: Sequence[int]) -> Array:
    rows, columns = map(interpolation_matrix, grid.shape, size)
    return np.asarray(rows @ grid @ columns.T)


def resized(pixels: Array, height: int, width: int) -> Array:
    if pixels.shape[-2:] == (height, width):
        return pixels
    rows, columns = map(averaging_matrix, pixels.shape[-2:], (height, width))
    small: Array = rows @ np.ascontiguousarray(pixels) @ columns.T
    # Rounding must not lift white above 1, which would pass for another scale.
    np.minimum(small, pixels.max(axis=(-2, -1), keepdims=True), out=small)
    return small


def resampled(image: Image.Image, size: Sequence[int], method: int = DETAIL_FILTER) -> Image.Image:
    """To that height and width. Pillow rounds after each direction, and its releases differ in
    which they take first, so this fixes the order."""
    height, width = size
    return image.resize((width, image.height), method).resize((width, height), method)


def as_images(originals: Sequence[Any] | Array) -> list[Image.Image]:
    """Decoded images as they are, and arrays as the 8-bit images that they show."""
    if not isinstance(originals, np.ndarray):
        return list(originals)
    return [as_picture(pixels) for pixels in unit_pixels(originals)]


def as_picture(pixels: Array) -> Image.Image:
    """From (channels, height, width), within 0 to 1."""
    if len(pixels) not in (1, 3, 4):
        raise InputError(f"Images of {len(pixels)} channels cannot be seen as photos.")
    levels = np.moveaxis(_to_bytes(pixels), 0, 2)
    return eight_bit(Image.fromarray(levels[..., 0] if len(pixels) == 1 else levels))


def _to_bytes(shares: Array) -> Array:
    levels: Array = np.rint(np.clip(shares, 0, 1) * 255).astype(np.uint8)
    return levels
