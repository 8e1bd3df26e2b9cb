"""Anything that a user may pass as data, turned into a `Source`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from oodit.data.readers.array_files import array_source, open_array_file
from oodit.data.readers.csv_file import csv_chunks
from oodit.data.readers.frames import frame_source, is_frame
from oodit.data.readers.image_folder import IMAGE_SUFFIXES, folder_source
from oodit.data.readers.json_lines import json_chunks
from oodit.data.readers.memory import memory_source
from oodit.data.readers.parquet_file import parquet_chunks
from oodit.data.readers.text_lines import lines_source
from oodit.data.readers.workbook import workbook_chunks
from oodit.data.source import Records, Source
from oodit.errors import InputError

_TABLE_READERS: dict[str, Callable[[Path, Sequence[str]], Iterator[Records]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), csv_chunks),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook_chunks),
    **dict.fromkeys((".parquet", ".pq"), parquet_chunks),
    **dict.fromkeys((".jsonl", ".ndjson"), json_chunks),
}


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
    if suffix in _TABLE_READERS:
        return Source(name, "table", partial(_TABLE_READERS[suffix], path, columns))
    if (opened := open_array_file(path)) is not None:
        return array_source(name, *opened)
    raise InputError(
        f"Cannot tell what {name} holds. oodit reads .npy, .npz, IDX, images and their folders, "
        f"and {', '.join(sorted(_TABLE_READERS))}."
    )
