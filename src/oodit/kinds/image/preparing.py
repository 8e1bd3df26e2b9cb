"""From image files and arrays to pixels of the size, channels and scale that the fit fixed."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from PIL import Image

from oodit.core import Array, Batch, Records, runtime
from oodit.core.records import non_finite_rows
from oodit.errors import InputError
from oodit.kinds.content import ContentKind
from oodit.kinds.image import decoding
from oodit.kinds.image.decoding import ImageOrFile
from oodit.kinds.image.window import FARTHEST, Window, windowed
from oodit.numerics.geometry.scaling import LARGEST
from oodit.numerics.pixels import as_picture, as_shares, channels_first, resized, unit_pixels

GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(eq=False)
class PixelFormat(ContentKind):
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
    #: Applies to pixels of over 8 bits. Bytes are at full contrast already.
    window: Window | None = None
    #: Whether files are decoded with all their bits and bands.
    deep: bool = False
    #: Whether the window is only for backbones and previews. A user's floats keep their own scale.
    keeps_scale: bool = False
    #: Of one image in the training array, which is how a user's own network takes it.
    array_shape: list[int] | None = None
    #: The (height, width) that files are decoded to, if a backbone reads them in detail.
    detail: list[int] | None = None

    def keep_detail(self, size: list[int]) -> None:
        self.detail = [max(sides) for sides in zip(size, self.detail or size, strict=True)]

    def blank(self) -> Array:
        return np.zeros((1, self.channels, *self.working_size), np.float32)

    @property
    def rescales(self) -> bool:
        """Whether `Batch.values` go through the window."""
        return self.window is not None and not self.keeps_scale

    def learn_values(self, values: Array) -> None:
        own_scale = self.from_array and not self.rescales
        self.unit_range = not own_scale or bool(values.min() >= 0 and values.max() <= 1)

    def prepare(self, records: Records) -> Batch:
        if isinstance(records.items, np.ndarray):
            return self._prepare_array(records)
        self._refuse_if_other_scale("image files")
        # A small image is nearly all Python, and threads would only fight over the GIL.
        with runtime.using(threads=1) if self.working_size == self.size else nullcontext():
            found = runtime.products_in_threads(self._read, records.items)
        values, decoded = zip(*found, strict=True)
        problems = {row: reason for row, reason in enumerate(decoded) if isinstance(reason, str)}
        return Batch.of(records.with_problems(problems), np.concatenate(values), list(decoded))

    def _read(self, given: ImageOrFile) -> tuple[Array, Image.Image | str]:
        """Its row of `Batch.values`, and its 8-bit picture or the reason why it has none."""
        decoded = decoding.decode(given, self.deep or self.window is not None, self.detail)
        if isinstance(decoded, str):
            return self.blank(), decoded
        if isinstance(decoded, Image.Image):
            picture = decoded
            pixels = as_shares(np.atleast_3d(np.asarray(decoded)).transpose(2, 0, 1)[None])
        else:
            pixels = as_shares(decoded[None])
            shown = pixels if self.window is None else windowed(pixels, self.window)
            shown = np.nan_to_num(shown.clip(-FARTHEST, FARTHEST))
            pixels = np.nan_to_num(pixels.clip(-LARGEST, LARGEST)) if self.keeps_scale else shown
            picture = as_picture(shown[0, : 3 if len(decoded) > 2 else 1])
            picture = decoding.reduced(picture, self.detail)
        channels = pixels.shape[1]
        if channels > 3 and self.channels in (1, 3):
            pixels = pixels[:, :3]
        elif not (
            self.from_array or channels in (1, self.channels) or (channels, self.channels) == (3, 1)
        ):
            return self.blank(), f"it has {channels} bands, the known images {self.channels}"
        return self._conform(np.ascontiguousarray(pixels)), picture

    def _conform(self, pixels: Array) -> Array:
        small = resized(pixels, *self.working_size)
        if small.shape[1] == self.channels:
            return small
        if small.shape[1] == 1 and (self.channels == 3 or not self.from_array):
            return small.repeat(self.channels, axis=1)
        if (small.shape[1], self.channels) == (3, 1):
            grey: Array = np.einsum("nchw,c->nhw", small, GREY_WEIGHTS)[:, None]
            return grey
        raise InputError(
            f"these images have {small.shape[1]} channels, but the model takes {self.describe()}."
        )

    def _prepare_array(self, records: Records) -> Batch:
        pixels = unit_pixels(records.items)
        if self.from_array and list(pixels.shape[1:]) != [self.channels, *self.size]:
            raise InputError(
                f"these images have the shape {records.items.shape[1:]}, but the model takes "
                f"{self.describe()}. Resize them, or pass them as files or PIL images."
            )
        problems = non_finite_rows(pixels)
        pixels[list(problems)] = 0
        if records.items.dtype.kind != "f":
            self._refuse_if_other_scale(f"whole numbers ({records.items.dtype})")
        elif self.unit_range and _are_on_byte_scale(pixels):
            raise InputError(
                "the model was fitted on pixels from 0 to 1 (or bytes), but these are floats from "
                "0 to 255. Pass bytes, or divide by 255."
            )
        np.clip(pixels, -LARGEST, LARGEST, out=pixels)
        records = records.with_problems(problems)
        if self.window is None or records.items.dtype.itemsize == 1:
            return Batch.of(records, self._conform(pixels), records.items)
        shown = windowed(pixels, self.window)
        values = self._conform(pixels if self.keeps_scale else shown)
        return Batch.of(
            records, values, in_layout(shown, records.items.shape), as_given=records.items
        )

    def _refuse_if_other_scale(self, what: str) -> None:
        if self.unit_range is False:
            raise InputError(
                f"the model was fitted on floats outside 0 to 1, but {what} are scaled to 0 to 1. "
                "Pass floats on the scale of the training images."
            )


def _are_on_byte_scale(pixels: Array) -> bool:
    """Every image, so that a wild one among others is only flagged."""
    brightest = pixels.max(axis=(1, 2, 3))
    return bool(pixels.min() >= 0 and brightest.min() > 10 and brightest.max() <= 255)


def in_layout(pixels: Array, shape: tuple[int, ...]) -> Array:
    """Pixels with their channels first, in the layout of a user's array of that shape."""
    laid_out = np.empty(shape, pixels.dtype)
    channels_first(laid_out)[...] = pixels
    return laid_out
