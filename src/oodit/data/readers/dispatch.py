"""Anything that a user may pass as data, turned into a `Source`."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from oodit.arrays import Array
from oodit.data.batch import Kind
from oodit.data.readers.array_files import ArrayFile, open_array_file
from oodit.data.readers.csv_file import TABLE_SUFFIXES, table_source
from oodit.data.readers.frames import frame_source, is_frame
from oodit.data.readers.image_folder import IMAGE_SUFFIXES, IMAGES_PER_CHUNK, folder_source
from oodit.data.source import Records, Source, rows_per_chunk, sliced
from oodit.data.text.schema import TEXTS_PER_CHUNK, lines_source
from oodit.errors import InputError


def open_source(data: Any, columns: Sequence[str] = ()) -> Source:
    """`columns` are those that a fitted model expects; they help to find a table's header."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return _file_source(os.fspath(data), columns)
    if is_frame(data):
        return frame_source(data)
    if isinstance(data, Image.Image):
        data = [data]
    if is_loader(data):
        from oodit.data.readers.torch_data import loader_source

        return loader_source(data)
    return memory_source(data)


def is_loader(data: Any) -> bool:
    """A torch Dataset or DataLoader."""
    torch = sys.modules.get("torch")  # data can only be torch's if the caller imported it
    return torch is not None and isinstance(
        data, torch.utils.data.Dataset | torch.utils.data.DataLoader
    )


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
    kind = _array_kind(array, len(array), "The data")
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


def _array_kind(array: Array, rows: int, title: str) -> Kind:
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


def existing_path(name: str) -> Path:
    path = Path(name).expanduser()
    if not name or not os.path.exists(path):
        hint = " To pass one text, put it in a list." if " " in name else " Check the path."
        raise InputError(f"There is no file or folder {name[:300]!r}.{hint}")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{name} is a pipe or a device. Save its content to a file first.")
    return path


def _file_source(name: str, columns: Sequence[str]) -> Source:
    path = existing_path(name)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir() or suffix in IMAGE_SUFFIXES:
        return folder_source(name, path)
    if suffix == ".txt" and not columns:
        return lines_source(name, path)
    if suffix in TABLE_SUFFIXES:
        return table_source(name, path, suffix, columns)
    if (opened := open_array_file(path)) is not None:
        return _array_source(name, *opened)
    raise InputError(
        f"Cannot tell what {name} holds. oodit reads .npy, .npz, IDX, images and their folders, "
        f"and {', '.join(sorted(TABLE_SUFFIXES))}."
    )


def _array_source(name: str, array: ArrayFile, label_file: ArrayFile | None) -> Source:
    rows, template = array.template()
    if template.ndim == 1 and template.dtype.kind == "U":
        return Source(name, "text", memory_source(array.whole()).chunks, rows)

    def chunks() -> Iterator[Records]:
        labels, start = None if label_file is None else label_file.whole(), 0
        if labels is not None and len(labels) != rows:
            raise InputError(f"{name} has {rows:,} rows in x, but {len(labels):,} in y.")
        for block in array.blocks():
            yield Records(
                block, labels=None if labels is None else labels[start : start + len(block)]
            )
            start += len(block)

    return Source(name, _array_kind(template, rows, name), chunks, rows)
