"""A few chosen inputs, read again and made small enough to show."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from oodit.arrays import Array
from oodit.data.cells import as_text
from oodit.data.image.decoding import as_images
from oodit.data.image.schema import ImageSchema
from oodit.data.schema import Prepared, Schema, prepared_chunks
from oodit.data.source import Source
from oodit.data.table.columns import Column
from oodit.data.table.schema import TableSchema
from oodit.errors import without_warnings

_THUMBNAIL, _CHARACTERS, _CELLS = 96, 240, 12

#: An image's data URL, a row's first cells by column, or else a short text.
Preview = str | dict[str, str]


def revisit(source: Source, schema: Schema, rows: Array) -> Iterator[tuple[Array, Prepared]]:
    """Only these rows of the source, in its order and in pieces, with the rows that are
    readable."""
    wanted = np.unique(rows)
    pieces = prepared_chunks(source.only(wanted), schema)
    while True:
        with without_warnings():  # the first reading gave them
            prepared = next(pieces, None)
        if prepared is None:
            return
        here, wanted = np.split(wanted, [len(prepared.chunk)])
        yield here[prepared.readable], prepared


def previews_of(source: Source, schema: Schema, rows: Array) -> list[Preview]:
    """One for each of `rows`, in their order."""
    found: dict[int, Preview] = {}
    for readable, prepared in revisit(source, schema, rows):
        found |= zip(readable.tolist(), previews(schema, prepared), strict=True)
    return [found.get(row, "") for row in rows.tolist()]


def previews(schema: Schema, prepared: Prepared) -> list[Preview]:
    """One for each readable input."""
    batch = prepared.batch
    if isinstance(schema, ImageSchema):
        photos = schema.unit_range and schema.channels in (1, 3, 4)
        shown = as_images(batch.originals) if photos else stretched(batch.values)
        return [data_url(picture) for picture in shown]
    if schema.kind == "text":
        return [_shortened(text, _CHARACTERS) for text in batch.originals]
    if schema.kind == "vectors":
        return [_listed([f"{value:.3g}" for value in row[: _CELLS + 1]]) for row in batch.values]
    assert isinstance(schema, TableSchema)
    cells, columns = prepared.chunk.items, schema.columns[:_CELLS]
    return [
        {c.name: _cell(c, v, cells[c.name][row]) for c, v in zip(columns, values, strict=False)}
        for row, values in zip(prepared.readable, batch.values[:, :_CELLS].tolist(), strict=True)
    ]


def stretched(values: Array) -> list[Image.Image]:
    """Images on any scale and with any channels, each from its own darkest to its lightest."""
    shown = values if values.shape[1] == 3 else values.mean(axis=1, keepdims=True)
    low, high = (end(shown, axis=(1, 2, 3), keepdims=True) for end in (np.min, np.max))
    return as_images((shown - low) / np.maximum(high - low, 1e-12))


def data_url(picture: Image.Image) -> str:
    small, buffer = picture.copy(), io.BytesIO()
    small.thumbnail((_THUMBNAIL, _THUMBNAIL))
    form = "png" if max(picture.size) <= _THUMBNAIL / 2 else "jpeg"
    small.info.clear()  # a photo's comment or colour profile is not ours to pass on
    small.save(buffer, form)
    return f"data:image/{form};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _cell(column: Column, value: float, cell: Any) -> str:
    if column.is_ordered and math.isfinite(value):
        return column.show(value)
    return _shortened(as_text(cell), 30) or "(empty)"


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."


def _listed(cells: Sequence[str]) -> str:
    return ", ".join(cells[:_CELLS]) + ", ..." * (len(cells) > _CELLS)
