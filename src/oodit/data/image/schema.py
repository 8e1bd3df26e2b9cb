"""Inputs that are images: arrays, files or PIL images."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from PIL import Image

from oodit import runtime
from oodit.arrays import Array
from oodit.data.batch import Batch, GraphBatch
from oodit.data.image import decoding, defaults, networks, previews
from oodit.data.image.graph import image_inputs
from oodit.data.image.shifts import shifted_images
from oodit.data.options import ReadingOptions
from oodit.data.previews import Preview
from oodit.data.readers.image_folder import IMAGE_SUFFIXES
from oodit.data.schema import DefaultViews, Features, Schema, Transform
from oodit.data.source import Records, Source, non_finite_rows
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
    channels_first,
    full_scale,
    resized,
    unit_pixels,
)

_SHRUNK_PIXELS = 32 * 32
GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(eq=False)
class ImageSchema(Schema):
    kind = "images"
    preview_style = "picture"
    usual_backbone = "facebook/dinov2-small"
    slow_to_embed = True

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
    def infer(cls, source: Source, options: ReadingOptions) -> tuple[Schema, Source]:
        is_array = isinstance(next(source.chunks()).items, np.ndarray)
        if is_array and options.kind == VectorSchema.kind:
            return VectorSchema.infer(source, options)
        return super().infer(source, options)

    @classmethod
    def fit(cls, source: Source) -> Self:
        first = next(source.chunks()).items
        if isinstance(first, np.ndarray):
            channels, height, width = channels_first(first).shape[1:]
        else:
            headers = Counter(h for c in source.chunks() for h in decoding.read_headers(c.items))
            if not headers:
                raise InputError(f"{source.title}: {decoding.decode_all(first[:1])[0]}.")
            width, height, _ = headers.most_common(1)[0][0]
            channels = 1 if all(header.grey for header in headers) else 3
        if not channels * height * width:
            raise InputError(f"{source.title} holds images with no pixels.")
        factor = (
            1
            if height * width <= defaults.SMALL_PIXELS
            else math.sqrt(_SHRUNK_PIXELS / height / width)
        )
        working = [max(1, round(side * factor)) for side in (height, width)]
        from_array = isinstance(first, np.ndarray)
        floats = from_array and full_scale(first.dtype) != 255
        return cls(channels, [height, width], working, from_array, floats)

    def describe(self) -> str:
        colour = {1: "grey", 3: "colour"}.get(self.channels, f"{self.channels}-channel")
        return f"{colour} images of {self.size[0]} x {self.size[1]}"

    def blank(self) -> Array:
        return np.zeros((1, self.channels, *self.working_size), np.float32)

    def learn_range(self, values: Array) -> None:
        self.unit_range = bool(values.min() >= 0 and values.max() <= 1)

    def prepare(self, records: Records) -> Batch:
        if isinstance(records.items, np.ndarray):
            return self._prepare_array(records)
        self._refuse_if_other_scale("image files")
        # A small image is nearly all Python, and threads would only fight over the GIL.
        with runtime.using(threads=1) if self.working_size == self.size else nullcontext():
            decoded = decoding.decode_all(records.items)
            values = np.concatenate(runtime.products_in_threads(self._shrink, decoded))
        problems = {row: reason for row, reason in enumerate(decoded) if isinstance(reason, str)}
        return Batch.of(records.with_problems(problems), values, decoded)

    def _shrink(self, image: Image.Image | str) -> Array:
        if isinstance(image, str):
            return self.blank()
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)[None]
        return self._conform(pixels.astype(np.float32, order="C") / 255)

    def _conform(self, pixels: Array) -> Array:
        small = resized(pixels, *self.working_size)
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
        values = self._conform(np.clip(pixels, -LARGEST, LARGEST, out=pixels))
        return Batch.of(records.with_problems(problems), values, records.items)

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
        suits = given or defaults.are_photos(self.channels, math.prod(self.size), sample)
        return defaults.WHOLE_PICTURE if suits else None

    def default_views(self, values: Array, labelled: bool) -> DefaultViews:
        views = defaults.small_image_views(values, labelled)
        return DefaultViews("small images, which need no download", views)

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
        shifted = shifted_images(batch.originals, random)
        return {name: self.prepare(Records(images)) for name, images in shifted.items()}

    def graph_inputs(self, graph: Graph, features: Features | None) -> GraphBatch:
        return image_inputs(graph, self.channels, self.size, self.working_size, self.floats)

    def graph_description(self) -> str:
        return self.describe() + (", from 0 to 1" if self.floats and self.unit_range else "")

    def graph_probes(
        self, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
    ) -> tuple[dict[str, Array], Records]:
        shares = random.random((count, *self.size, self.channels))
        images = shares.astype(np.float32) if self.floats else (256 * shares).astype(np.uint8)
        return {ports[0].name: images}, Records(images)
