"""Inputs that are images: arrays, files or PIL images."""

import math
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from PIL import Image

from oodit import runtime
from oodit.arrays import Array
from oodit.data.image import decoding
from oodit.data.schema import Prepared, Schema, non_finite_rows
from oodit.data.source import Records, Source
from oodit.errors import InputError, warn
from oodit.numerics.geometry.scaling import LARGEST

#: Images of up to this many pixels are used as they are. Larger ones shrink to about 32 x 32
#: for every representation but a backbone.
SMALL_PIXELS = 64 * 64
_SHRUNK_PIXELS = 32 * 32
GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(eq=False)
class ImageSchema(Schema):
    kind = "images"

    channels: int
    #: The training images' commonest (height, width).
    size: list[int]
    #: The (height, width) of `Batch.values`.
    working_size: list[int]
    #: Fitted on an array, so an array of another shape is a mistake rather than another photo.
    from_array: bool
    #: Whether the training images were finer than 8 bits.
    floats: bool
    #: Whether the training pixels lay within 0 to 1. Unknown until they have all been read.
    unit_range: bool | None = None

    @classmethod
    def fit(cls, source: Source) -> "ImageSchema":
        first = next(source.chunks()).items
        if isinstance(first, np.ndarray):
            channels, height, width = decoding.channels_first(first).shape[1:]
        else:
            headers = Counter(h for c in source.chunks() for h in decoding.read_headers(c.items))
            if not headers:
                raise InputError(f"{source.title}: {decoding.decode_all(first[:1])[0]}.")
            width, height, _ = headers.most_common(1)[0][0]
            channels = 1 if all(header.grey for header in headers) else 3
        if not channels * height * width:
            raise InputError(f"{source.title} holds images with no pixels.")
        factor = 1 if height * width <= SMALL_PIXELS else math.sqrt(_SHRUNK_PIXELS / height / width)
        working = [max(1, round(side * factor)) for side in (height, width)]
        from_array = isinstance(first, np.ndarray)
        floats = from_array and decoding.full_scale(first.dtype) != 255
        return cls(channels, [height, width], working, from_array, floats)

    def describe(self) -> str:
        colour = {1: "grey", 3: "colour"}.get(self.channels, f"{self.channels}-channel")
        return f"{colour} images of {self.size[0]} x {self.size[1]}"

    def blank(self) -> Array:
        return np.zeros((1, self.channels, *self.working_size), np.float32)

    def learn_range(self, values: Array) -> None:
        self.unit_range = bool(values.min() >= 0 and values.max() <= 1)

    def prepare(self, chunk: Records) -> Prepared:
        if isinstance(chunk.items, np.ndarray):
            return self._prepare_array(chunk)
        self._refuse_if_other_scale("image files")
        # A small image is nearly all Python, and threads would only fight over the GIL.
        with runtime.using(threads=1) if self.working_size == self.size else nullcontext():
            decoded = decoding.decode_all(chunk.items)
            values = np.concatenate(runtime.products_in_threads(self._shrink, decoded))
        problems = {row: reason for row, reason in enumerate(decoded) if isinstance(reason, str)}
        return Prepared.of(chunk, values, decoded, problems)

    def _shrink(self, image: Image.Image | str) -> Array:
        if isinstance(image, str):
            return self.blank()
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)[None]
        return self._conform(pixels.astype(np.float32, order="C") / 255)

    def _conform(self, pixels: Array) -> Array:
        small = decoding.resized(pixels, *self.working_size)
        if small.shape[1] == self.channels:
            return small
        if (small.shape[1], self.channels) == (1, 3):
            return small.repeat(3, axis=1)
        if (small.shape[1], self.channels) == (3, 1):
            grey: Array = np.einsum("nchw,c->nhw", small, GREY_WEIGHTS)[:, None]
            return grey
        raise InputError(
            f"these images have {small.shape[1]} channels, but the model takes {self.describe()}."
        )

    def _prepare_array(self, chunk: Records) -> Prepared:
        pixels = decoding.unit_pixels(chunk.items)
        if self.from_array and list(pixels.shape[1:]) != [self.channels, *self.size]:
            raise InputError(
                f"these images have the shape {chunk.items.shape[1:]}, but the model takes "
                f"{self.describe()}. Resize them, or pass them as files or PIL images."
            )
        problems = non_finite_rows(pixels)
        pixels[list(problems)] = 0
        if chunk.items.dtype.kind != "f":
            self._refuse_if_other_scale(f"whole numbers ({chunk.items.dtype})")
        elif self.unit_range and np.median(pixels.max(axis=(1, 2, 3))) > 10:
            warn(
                "The model was fitted on pixels from 0 to 1 (or bytes), but these floats go far "
                "above 1, so they will look unknown. Pass bytes, or divide by 255."
            )
        values = self._conform(np.clip(pixels, -LARGEST, LARGEST, out=pixels))
        return Prepared.of(chunk, values, chunk.items, problems)

    def _refuse_if_other_scale(self, what: str) -> None:
        if self.unit_range is False:
            raise InputError(
                f"the model was fitted on floats outside 0 to 1, but {what} are scaled to 0 to 1. "
                "Pass floats on the scale of the training images."
            )
