"""Known inputs made unknown on purpose: stand-ins for unknown data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import gaussian_filter

from oodit.arrays import Array
from oodit.data.batch import Batch
from oodit.data.image.decoding import channels_first, full_scale
from oodit.data.schema import Schema
from oodit.data.source import Records
from oodit.data.table.schema import TableSchema

Shift = Callable[[Any, Generator], Any]


def _spreads(rows: Array) -> Array:
    return np.asarray(np.ma.masked_invalid(rows).std(axis=0).filled(0))


def _shifted_columns(rows: Array, random: Generator) -> Array:
    draws = random.random(rows.shape)
    chosen = (draws < 0.1) | (draws == draws.min(axis=1, keepdims=True))
    return np.asarray(rows + chosen * random.choice([-4, 4], rows.shape) * _spreads(rows))


def _shuffled_tiles(image: Array, random: Generator) -> Array:
    for axis in (1, 2):
        strips = np.array_split(image, 3, axis)
        image = np.concatenate([strips[i] for i in np.roll(range(3), random.integers(1, 3))], axis)
    return image


def _scrambled_letters(text: str, random: Generator) -> str:
    return " ".join("".join(random.permutation(list(word))) for word in text.split())


def _each(shift: Shift) -> Shift:
    return lambda items, random: [shift(item, random) for item in items]


_COLUMN_SHIFTS: dict[str, Shift] = {
    "columns shuffled": lambda rows, random: random.permuted(rows, axis=0),
    "a few columns shifted": _shifted_columns,
    "noise": lambda rows, random: rows + random.normal(size=rows.shape) * _spreads(rows),
}
#: Of one image, as floats with the channels first.
_IMAGE_SHIFTS: dict[str, Shift] = {
    "noise": lambda image, random: image + random.normal(0, image.std() / 2, image.shape),
    "blur": lambda image, _: gaussian_filter(image, (0, image.shape[1] / 20, image.shape[2] / 20)),
    "upside down": lambda image, _: image[:, ::-1],
    "tiles moved": _shuffled_tiles,
}
_TEXT_SHIFTS: dict[str, Shift] = {
    "words from other texts": lambda texts, random: [
        " ".join(random.choice(" ".join(texts).split() or [""], len(text.split())))
        for text in texts
    ],
    "letters scrambled": _each(_scrambled_letters),
}


def shifted_batches(schema: Schema, batch: Batch, seed: int) -> dict[str, Batch]:
    """`batch` must still have its originals."""
    random = np.random.default_rng(seed)
    if isinstance(schema, TableSchema):
        # A category's code is no quantity, so categories can only be shuffled.
        ordered = np.array([column.is_ordered for column in schema.columns])
        moved = {name: shift(batch.values, random) for name, shift in _COLUMN_SHIFTS.items()}
        return {
            name: Batch(rows, rows)
            for name, values in moved.items()
            if (shuffled := name == "columns shuffled") or ordered.any()
            for rows in [np.where(ordered | shuffled, values, batch.values)]
        }
    if schema.kind == "vectors":
        shape = (len(batch), *batch.originals.shape[1:])
        moved = {name: shift(batch.values, random) for name, shift in _COLUMN_SHIFTS.items()}
        # Whole numbers may be indices, which a user's module takes only in their range and type.
        return {
            name: Batch(v, _like(v.reshape(shape), batch.originals)) for name, v in moved.items()
        }
    if schema.kind == "text":
        items = {name: shift(batch.originals, random) for name, shift in _TEXT_SHIFTS.items()}
    else:
        items = {name: _on_images(s, batch.originals, random) for name, s in _IMAGE_SHIFTS.items()}
    return {name: schema.prepare(Records(shifted)).batch for name, shifted in items.items()}


def _like(values: Array, original: Array) -> Array:
    if original.dtype.kind != "f":
        values = np.clip(np.rint(values), original.min(), original.max())
    return values.astype(original.dtype)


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
