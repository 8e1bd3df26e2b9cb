"""Thumbnails of images, and of what a decoder makes of them."""

import base64
import io

import numpy as np
from PIL import Image

from oodit.core import Array, Batch, pick
from oodit.kinds.abilities import Maps, Preview, Previews
from oodit.kinds.image.decoding import full_size
from oodit.kinds.image.preparing import PixelFormat
from oodit.numerics import heat
from oodit.numerics.pixels import as_images, channels_first, interpolated

#: An image with a map is shown larger, so that a small defect can be seen.
_THUMBNAIL, _WITH_MAP = 96, 256


class ImagePreviews(PixelFormat, Maps, Previews):
    preview_style = "picture"

    def _pictures(self, batch: Batch) -> list[Image.Image]:
        plain = self.unit_range and self.channels in (1, 3, 4)
        return as_images(batch.originals) if plain else _stretched(batch.values)

    def previews(self, batch: Batch) -> list[Preview]:
        return [_data_url(picture) for picture in self._pictures(batch)]

    def map_sizes(self, batch: Batch) -> list[tuple[int, int]]:
        items = batch.records.items
        if isinstance(items, np.ndarray):
            height, width = channels_first(items).shape[2:]
            return [(height, width)] * len(batch)
        return list(map(full_size, pick(items, batch.rows), batch.originals))

    def map_previews(self, batch: Batch, maps: list[Array]) -> list[list[str]]:
        return list(map(_without_and_with_map, self._pictures(batch), maps))

    def reconstruction_previews(self, batch: Batch, decoded: Array) -> list[list[str]]:
        plain = self.unit_range and self.channels in (1, 3)
        rebuilt = as_images(decoded) if plain else _stretched(decoded)
        errors = _error_maps(batch.values, decoded)
        return [list(map(_data_url, pair)) for pair in zip(rebuilt, errors, strict=True)]


def _without_and_with_map(image: Image.Image, grid: Array) -> list[str]:
    small = image.copy()
    small.thumbnail((_WITH_MAP, _WITH_MAP))
    pixels = interpolated(grid, (small.height, small.width))
    return [_data_url(each, _WITH_MAP) for each in (small, heat.laid_over(small, pixels))]


def _stretched(values: Array) -> list[Image.Image]:
    """Images on any scale and with any channels, each from its own darkest to its lightest."""
    shown = values if values.shape[1] == 3 else values.mean(axis=1, keepdims=True)
    low = shown.min(axis=(1, 2, 3), keepdims=True)
    high = shown.max(axis=(1, 2, 3), keepdims=True)
    return as_images((shown - low) / np.maximum(high - low, 1e-12))


def _error_maps(values: Array, decoded: Array) -> list[Image.Image]:
    """From black through red and yellow to white, which is each image's largest error."""
    error = np.abs(decoded - values).mean(axis=1, keepdims=True)
    heat = error / np.maximum(error.max(axis=(1, 2, 3), keepdims=True), 1e-12)
    return as_images(np.clip(3 * heat - np.arange(3)[:, None, None], 0, 1))


def _data_url(image: Image.Image, side: int = _THUMBNAIL) -> str:
    small = image.copy()
    small.thumbnail((side, side))
    small.info.clear()  # a photo's comment or colour profile is not ours to pass on
    form = "png" if max(image.size) <= _THUMBNAIL / 2 else "jpeg"
    buffer = io.BytesIO()
    small.save(buffer, form)
    return f"data:image/{form};base64,{base64.b64encode(buffer.getvalue()).decode()}"
