"""Inputs that are images: arrays, files or PIL images."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from PIL import Image

from oodit import runtime
from oodit.arrays import Array
from oodit.data.batch import Batch, GraphBatch
from oodit.data.cells import most_are, object_array, sample_of_filled, valid_text
from oodit.data.content import ContentSchema
from oodit.data.image import bands, cells, decoding, defaults, fitting, networks, previews
from oodit.data.image.decoding import ImageOrFile
from oodit.data.image.graph import image_batch, image_input
from oodit.data.image.shifts import shifted_images
from oodit.data.image.window import FARTHEST, Window, windowed
from oodit.data.options import ReadingOptions
from oodit.data.previews import Preview
from oodit.data.readers.folders import IMAGE_SUFFIXES
from oodit.data.schema import DefaultViews, Features, Schema, Transform
from oodit.data.source import IMAGES_PER_CHUNK, Records, Source, non_finite_rows
from oodit.data.table_form import TableForm
from oodit.data.vector.schema import VectorSchema
from oodit.errors import InputError, warn
from oodit.numerics.backbones.base import Backbone, BackboneSpec
from oodit.numerics.geometry.scaling import LARGEST, Scaling
from oodit.numerics.graphs.builder import (
    Graph,
    Port,
)
from oodit.numerics.pixels import (
    as_images,
    as_picture,
    channels_first,
    full_scale,
    resized,
    unit_pixels,
)

_SHRUNK_PIXELS = 32 * 32
GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(eq=False)
class ImageSchema(ContentSchema):
    kind = "images"
    preview_style = "picture"
    usual_backbone = "facebook/dinov2-small"
    slow_to_embed = True
    chunk_rows = IMAGES_PER_CHUNK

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

    @classmethod
    def infer(cls, source: Source, options: ReadingOptions) -> tuple[Schema, Source]:
        is_array = isinstance(next(source.chunks()).items, np.ndarray)
        if is_array and options.kind == VectorSchema.kind:
            return VectorSchema.infer(source, options)
        return super().infer(source, options)

    @classmethod
    def fit(cls, source: Source) -> Self:
        first = next(source.chunks()).items
        from_array = isinstance(first, np.ndarray)
        form = (fitting.form_of_arrays if from_array else fitting.form_of_files)(source)
        channels, height, width = form[:3]
        if not channels * height * width:
            raise InputError(f"{source.title} holds images with no pixels.")
        factor = (
            1
            if height * width <= defaults.SMALL_PIXELS
            else math.sqrt(_SHRUNK_PIXELS / height / width)
        )
        working = [max(1, round(side * factor)) for side in (height, width)]
        floats = full_scale(first.dtype) != 255 if from_array else form.channels not in (1, 3)
        return cls(
            channels,
            [height, width],
            working,
            from_array,
            floats or form.window is not None,
            window=form.window,
            deep=form.deep,
            keeps_scale=from_array and first.dtype.kind == "f",
            array_shape=list(first.shape[1:]) if from_array else None,
        )

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        few = sample[:: 1 + len(sample) // 50]
        return most_are(few, lambda cell: cells.is_image(cell, form.folder))

    @classmethod
    def fit_cells(cls, source: Source) -> Self:
        return cls.fit(replace(source, chunks=lambda: map(cells.as_images, source.chunks())))

    def from_cells(self, records: Records) -> Records:
        return cells.as_images(records)

    def blank_cell(self) -> Image.Image:
        return Image.new("L", (self.working_size[1], self.working_size[0]))

    @classmethod
    def are_paths(cls, texts: Records) -> bool:
        return cls.recognises(sample_of_filled(object_array(texts.items), 50), texts.form)

    @classmethod
    def from_paths(cls, source: Source) -> Source:
        """From a source of texts. A file's lines keep their numbers as ids."""

        def chunks() -> Iterator[Records]:
            for chunk in source.chunks():
                ids = chunk.ids if source.name else [valid_text(str(one)) for one in chunk.items]
                yield from map(cells.as_images, replace(chunk, ids=ids).in_pieces(cls.chunk_rows))

        return replace(source, holds=cls.kind, chunks=chunks)

    def adapt(self, source: Source) -> Source:
        first = next(source.chunks(), None) if source.holds == "text" else None
        suffixes = (os.path.splitext(str(text).strip())[1] for text in first.items) if first else ()
        if any(suffix.lower() in IMAGE_SUFFIXES for suffix in suffixes):
            return self.from_paths(source)
        return super().adapt(source)

    def describe(self) -> str:
        colour = {1: "grey", 3: "colour"}.get(self.channels, f"{self.channels}-channel")
        return f"{colour} images of {self.size[0]} x {self.size[1]}{self.from_column()}"

    def summary(self) -> dict[str, Any]:
        return {} if self.window is None else {"pixel_window": list(self.window)}

    def blank(self) -> Array:
        return np.zeros((1, self.channels, *self.working_size), np.float32)

    @property
    def _rescales(self) -> bool:
        """Whether `Batch.values` go through the window."""
        return self.window is not None and not self.keeps_scale

    def learn_values(self, values: Array) -> None:
        own_scale = self.from_array and not self._rescales
        self.unit_range = not own_scale or bool(values.min() >= 0 and values.max() <= 1)

    def prepare(self, records: Records) -> Batch:
        if isinstance(records.items, np.ndarray):
            return self._prepare_array(records)
        self._refuse_if_other_scale("image files")
        # A small image is nearly all Python, and threads would only fight over the GIL.
        with runtime.using(threads=1) if self.working_size == self.size else nullcontext():
            values, decoded = zip(
                *runtime.products_in_threads(self._read, records.items), strict=True
            )
        problems = {row: reason for row, reason in enumerate(decoded) if isinstance(reason, str)}
        return Batch.of(records.with_problems(problems), np.concatenate(values), list(decoded))

    def _read(self, given: ImageOrFile) -> tuple[Array, Image.Image | str]:
        """Its row of `Batch.values`, and its 8-bit picture or the reason why it has none."""
        decoded = decoding.decode(given, self.deep or self.window is not None)
        if isinstance(decoded, str):
            return self.blank(), decoded
        if isinstance(decoded, Image.Image):
            picture = decoded
            pixels = bands.as_shares(np.atleast_3d(np.asarray(decoded)).transpose(2, 0, 1)[None])
        else:
            pixels = bands.as_shares(decoded[None])
            shown = pixels if self.window is None else windowed(pixels, self.window)
            shown = np.nan_to_num(shown.clip(-FARTHEST, FARTHEST))
            pixels = np.nan_to_num(pixels.clip(-LARGEST, LARGEST)) if self.keeps_scale else shown
            picture = decoding.reduced(as_picture(shown[0, : 3 if len(decoded) > 2 else 1]))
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
        elif self.unit_range and np.median(pixels.max(axis=(1, 2, 3))) > 10:
            warn(
                "The model was fitted on pixels from 0 to 1 (or bytes), but these floats go far "
                "above 1, so they will look unknown. Pass bytes, or divide by 255."
            )
        np.clip(pixels, -LARGEST, LARGEST, out=pixels)
        records = records.with_problems(problems)
        if self.window is None or records.items.dtype.itemsize == 1:
            return Batch.of(records, self._conform(pixels), records.items)
        shown = windowed(pixels, self.window)
        values = self._conform(pixels if self.keeps_scale else shown)
        return Batch.of(
            records, values, _laid_out(shown, records.items.shape), as_given=records.items
        )

    def _refuse_if_other_scale(self, what: str) -> None:
        if self.unit_range is False:
            raise InputError(
                f"the model was fitted on floats outside 0 to 1, but {what} are scaled to 0 to 1. "
                "Pass floats on the scale of the training images."
            )

    def is_whole_set(self, item: Any) -> bool:
        if isinstance(item, str | os.PathLike):
            return Path(item).suffix.lower() not in IMAGE_SUFFIXES
        shape = tuple(getattr(item, "shape", ()))
        greys = self.channels == 1 and shape[1:] == tuple(self.size) and shape[0] > 1
        return len(shape) == 4 or greys

    def default_backbone(self, given: bool, sample: Array) -> str | None:
        if self._rescales or not self.from_array:
            sample = sample.clip(0, 1)
        suits = given or defaults.are_photos(self.channels, math.prod(self.size), sample)
        return defaults.WHOLE_PICTURE if suits else None

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        views = defaults.small_image_views(values, classes)
        return DefaultViews("small images, which need no download", views)

    def input_views(self, values: Array) -> list[str]:
        return defaults.pixel_views(values)

    @classmethod
    def takes_backbone(cls, location: str) -> bool:
        return True

    @classmethod
    def open_backbone(cls, spec: BackboneSpec) -> Backbone:
        return networks.open_backbone(spec)

    @classmethod
    def module_inputs(cls, originals: Any, transform: Transform | None) -> Array | list[Any]:
        return networks.module_inputs(originals, transform)

    def previews(self, batch: Batch) -> list[Preview]:
        plain = self.unit_range and self.channels in (1, 3, 4)
        images = as_images(batch.originals) if plain else previews.stretched(batch.values)
        return [*previews.thumbnails(images)]

    def reconstruction_previews(
        self, batch: Batch, reconstruct: Callable[[Batch], Array]
    ) -> list[list[str]]:
        decoded = reconstruct(batch)
        plain = self.unit_range and self.channels in (1, 3)
        rebuilt = as_images(decoded) if plain else previews.stretched(decoded)
        errors = previews.error_maps(batch.values, decoded)
        return [previews.thumbnails(pair) for pair in zip(rebuilt, errors, strict=True)]

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        shifted = shifted_images(batch.own_originals, random)
        return {name: self.prepare(Records(images)) for name, images in shifted.items()}

    def graph_inputs(self, graph: Graph, features: Features | None) -> GraphBatch:
        given = image_input(graph, self.channels, self.size, self.floats)
        return image_batch(
            given, self.channels, self.size, self.working_size, self.window, self.keeps_scale
        )

    def graph_description(self) -> str:
        is_unit = self.unit_range and all(0 <= end <= 1 for end in self.window or ())
        return self.describe() + (", from 0 to 1" if self.floats and is_unit else "")

    def graph_probes(
        self, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
    ) -> tuple[dict[str, Array], Records]:
        shares = random.random((count, *self.size, self.channels))
        low, high = self.window or (0, 1)
        floats = (low + (high - low) * shares).astype(np.float32)
        images = floats if self.floats else (256 * shares).astype(np.uint8)
        shape = (count, *(self.array_shape or images.shape[1:]))
        laid_out = _laid_out(np.moveaxis(images, 3, 1), shape) if self.array_shape else images
        return {ports[0].name: images}, Records(laid_out)


def _laid_out(pixels: Array, shape: tuple[int, ...]) -> Array:
    """Pixels with their channels first, in the layout of a user's array of that shape."""
    laid_out = np.empty(shape, pixels.dtype)
    channels_first(laid_out)[...] = pixels
    return laid_out
