"""Inputs that are images: arrays, files or PIL images."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from PIL import Image

from oodit.core import Array, Batch, Kind, Records, Source, TableForm
from oodit.core.cells import most_are, object_array, sample_of_filled, valid_text
from oodit.core.records import IMAGES_PER_CHUNK
from oodit.errors import InputError
from oodit.kinds.abilities import Slips
from oodit.kinds.image import cells, fitting
from oodit.kinds.image.near_copies import near_copies
from oodit.kinds.image.networks import SMALL_PIXELS, ImageNetworks
from oodit.kinds.image.previews import ImagePreviews
from oodit.kinds.image.shifts import shifted_images
from oodit.kinds.vector.kind import VectorKind
from oodit.numerics.pixels import full_scale
from oodit.options import Options
from oodit.sources.folders import IMAGE_SUFFIXES

_SHRUNK_PIXELS = 32 * 32


@dataclass(eq=False)
class ImageKind(ImageNetworks, ImagePreviews, Slips):
    name = "images"
    chunk_rows = IMAGES_PER_CHUNK
    scans_in_blocks = False  # any two may be near copies

    @classmethod
    def infer(cls, source: Source, options: Options) -> tuple[Kind, Source]:
        first = source.first() if options.kind == VectorKind.name else None
        if first is not None and isinstance(first.items, np.ndarray):
            return VectorKind.infer(source, options)
        return super().infer(source, options)

    @classmethod
    def fit(cls, source: Source) -> Self:
        first = next(source.chunks()).items
        from_array = isinstance(first, np.ndarray)
        form = (fitting.form_of_arrays if from_array else fitting.form_of_files)(source)
        channels, height, width = form[:3]
        if not channels * height * width:
            raise InputError(f"{source.title} holds images with no pixels.")
        is_small = height * width <= SMALL_PIXELS
        factor = 1 if is_small else math.sqrt(_SHRUNK_PIXELS / height / width)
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
        return cls.fit(source.read_by(lambda: map(cells.as_images, source.chunks())))

    def from_cells(self, records: Records) -> Records:
        return cells.as_images(records)

    def blank_cell(self) -> Image.Image:
        return Image.new("L", (self.working_size[1], self.working_size[0]))

    @classmethod
    def are_paths(cls, source: Source) -> bool:
        texts = source.first() or Records([])
        return cls.recognises(sample_of_filled(object_array(texts.items), 50), texts.form)

    @classmethod
    def from_paths(cls, source: Source) -> Source:
        """From a source of texts. A file's lines keep their numbers as ids."""

        def chunks() -> Iterator[Records]:
            for chunk in source.chunks():
                ids = chunk.ids if source.name else [valid_text(str(one)) for one in chunk.items]
                yield from map(cells.as_images, replace(chunk, ids=ids).in_pieces(cls.chunk_rows))

        return source.read_by(chunks, cls.name)

    def adapt(self, source: Source) -> Source:
        first = source.first() if source.holds == "text" else None
        suffixes = (os.path.splitext(str(text).strip())[1] for text in first.items) if first else ()
        if any(suffix.lower() in IMAGE_SUFFIXES for suffix in suffixes):
            return self.from_paths(source)
        return super().adapt(source)

    def json_schema(self) -> dict[str, Any]:
        return {"type": "string", "format": "data-url", "contentMediaType": "image/*"}

    def from_json(self, inputs: list[Any]) -> list[Any]:
        if not all(given is None or isinstance(given, str) for given in inputs):
            return inputs
        ids = ({self.roles.id: row} if self.roles.id else {} for row in range(len(inputs)))
        return [id_ | self.in_column(given) for id_, given in zip(ids, inputs, strict=True)]

    def example(self) -> Batch:
        if self.array_shape is None:
            return super().example()
        dtype = np.float32 if self.floats else np.uint8
        return self.prepare(Records(np.zeros((1, *self.array_shape), dtype)))

    def as_cell(self, item: Any) -> str:
        return cells.as_data_url(item)

    def describe(self) -> str:
        colour = {1: "grey", 3: "colour"}.get(self.channels, f"{self.channels}-channel")
        return f"{colour} images of {self.size[0]} x {self.size[1]}{self.from_column()}"

    def summary(self) -> dict[str, Any]:
        return {} if self.window is None else {"pixel_window": list(self.window)}

    def is_whole_set(self, item: Any) -> bool:
        if isinstance(item, str | os.PathLike):
            return Path(item).suffix.lower() not in IMAGE_SUFFIXES
        shape = tuple(getattr(item, "shape", ()))
        greys = self.channels == 1 and shape[1:] == tuple(self.size) and shape[0] > 1
        return len(shape) == 4 or greys

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        shifted = shifted_images(batch.own_originals, random)
        return {name: self.prepare(Records(images)) for name, images in shifted.items()}

    def near_copies(self, batch: Batch) -> Array:
        return near_copies(batch.values)
