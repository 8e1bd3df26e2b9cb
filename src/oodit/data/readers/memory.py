"""Arrays, tensors and lists."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from oodit.arrays import Array
from oodit.data.readers.frames import frame_source
from oodit.data.source import IMAGES_PER_CHUNK, TEXTS_PER_CHUNK, Source, rows_per_chunk, sliced
from oodit.errors import InputError


def memory_source(data: Any, labels: Array | None = None) -> Source:
    items = list(data) if isinstance(data, Iterator) else data
    if getattr(items, "ndim", None) == 1 and np.asarray(as_numpy(items)).dtype.kind in "OUT":
        items = list(items)
    if isinstance(items, list | tuple) and items:
        if all(isinstance(item, Image.Image | os.PathLike) for item in items):
            paths = all(isinstance(item, os.PathLike) for item in items)
            beside = {"ids": [str(item) for item in items] if paths else None, "labels": labels}
            return Source(
                "", "images", lambda: sliced(list(items), IMAGES_PER_CHUNK, **beside), len(items)
            )
        if any(isinstance(item, str) for item in items):
            texts = list(items)
            return Source(
                "", "text", lambda: sliced(texts, TEXTS_PER_CHUNK, labels=labels), len(texts)
            )
        if all(isinstance(item, dict) for item in items):
            import pandas as pd

            return frame_source(pd.DataFrame(items))
    array = _numbers(items)
    size = rows_per_chunk(array[:1].size)
    kind = array_kind(array, len(array), "The data")
    return Source("", kind, lambda: sliced(array, size, labels=labels), len(array))


def as_numpy(data: Any) -> Any:
    """Tensors, alone or in a list, as arrays. Anything else as it is."""
    if isinstance(data, list | tuple) and data and hasattr(data[0], "detach"):
        return [as_numpy(item) for item in data]
    if not hasattr(data, "detach"):
        return data
    tensor = data.detach().cpu()
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()


def _numbers(data: Any) -> Array:
    if hasattr(data, "toarray"):
        raise InputError("Sparse input is not supported. Make it dense with .toarray().")
    try:
        array = np.asarray(as_numpy(data))
        if array.ndim == 0:
            raise InputError(
                f"Cannot read data from {type(data).__name__}. Pass a path, an array, a tensor, a "
                "data frame, a list of strings or images, or a torch Dataset or DataLoader."
            )
        return array.astype(np.float64) if array.dtype == object else array
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"The data is not a rectangular array of numbers ({error}). Pass a table of mixed "
            "types as a data frame, and images of mixed sizes as PIL images."
        ) from error


def array_kind(array: Array, rows: int, title: str) -> str:
    if array.dtype.kind == "c":
        raise InputError(f"{title}: Complex data not supported. Pass its real and imaginary parts.")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{title} holds values of the type {array.dtype}, not numbers.")
    if array.ndim == 1 and rows:
        raise InputError(
            f"{title} has the shape ({rows},), but needs one row for each input. Reshape your "
            "data with .reshape(1, -1) if it is one input, or .reshape(-1, 1) if it is one feature."
        )
    return "images" if array.ndim in (3, 4) else "vectors"
