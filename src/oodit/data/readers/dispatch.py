"""Anything that a user may pass as data, turned into a `Source`."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from oodit.data.readers import arrow_files, csv_dialect
from oodit.data.readers.array_files import array_source, open_array_file
from oodit.data.readers.csv_file import csv_chunks
from oodit.data.readers.folders import IMAGE_SUFFIXES, folder_source, image_files_source
from oodit.data.readers.frames import frame_source, is_frame
from oodit.data.readers.hints import File, Hints
from oodit.data.readers.hub_dataset import dataset_source, is_hub_dataset
from oodit.data.readers.json_file import json_chunks, json_lines_chunks
from oodit.data.readers.memory import memory_source
from oodit.data.readers.pipes import STANDARD_INPUT, saved_pipe
from oodit.data.readers.text_decoding import open_lines
from oodit.data.readers.text_lines import line_chunks
from oodit.data.readers.workbook import workbook_chunks
from oodit.data.source import Records, Source
from oodit.errors import InputError, warn

_TABLE_READERS: dict[str, Callable[[File, Hints], Iterator[Records]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), csv_chunks),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook_chunks),
    **dict.fromkeys(arrow_files.PARQUET_SUFFIXES, arrow_files.parquet_chunks),
    **dict.fromkeys(arrow_files.ARROW_SUFFIXES, arrow_files.arrow_chunks),
    **dict.fromkeys((".jsonl", ".ndjson"), json_lines_chunks),
    ".json": json_chunks,
}
_NO_HINTS = Hints()


def open_source(data: Any, hints: Hints = _NO_HINTS) -> Source:
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return file_source(existing_file(os.fspath(data)), hints)
    if is_hub_dataset(data):
        return dataset_source(data, hints)
    if is_frame(data):
        return frame_source(data, hints)
    if is_loader(data):
        from oodit.data.readers.torch_data import loader_source

        return loader_source(data, hints)
    return memory_source(data, hints=hints)


def is_loader(data: Any) -> bool:
    """A torch Dataset or DataLoader."""
    torch = sys.modules.get("torch")  # data can only be torch's if the caller imported it
    return torch is not None and isinstance(
        data, torch.utils.data.Dataset | torch.utils.data.DataLoader
    )


def existing_file(name: str) -> File:
    path = Path(name).expanduser()
    if (name == STANDARD_INPUT and not path.exists()) or (os.path.exists(path) and path.is_fifo()):
        return File(saved_pipe(name), "<stdin>" if name == STANDARD_INPUT else name)
    if not name or not os.path.exists(path):
        hint = " To pass one text, put it in a list." if " " in name else " Check the path."
        raise InputError(f"There is no file or folder {name[:300]!r}.{hint}")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{name} is a device. Save its content to a file first.")
    return File(path, name)


def file_source(file: File, hints: Hints) -> Source:
    path = file.path
    if path.is_dir():
        return folder_source(file, hints)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if hints.for_fit and hints.sheet and _TABLE_READERS.get(suffix) is not workbook_chunks:
        warn(f"{file.name} is no workbook, so --sheet has no effect.")
    if suffix in IMAGE_SUFFIXES:
        return replace(
            image_files_source(File(path.parent, file.name), iter([path.name])), path=path
        )
    if suffix == ".txt" and not _is_table(file, hints):
        return Source(file.name, "text", partial(line_chunks, file), path=path)
    if suffix in _TABLE_READERS:
        return Source(file.name, "table", partial(_TABLE_READERS[suffix], file, hints), path=path)
    if (opened := open_array_file(path)) is not None:
        return replace(array_source(file.name, *opened), path=path)
    raise InputError(
        f"Cannot tell what {file.name} holds. oodit reads .npy, .npz, IDX, images and their "
        f"folders, and {', '.join(sorted(_TABLE_READERS))}."
    )


def _is_table(file: File, hints: Hints) -> bool:
    """Whether a .txt file is a table, rather than one input on each line."""
    if hints.kind in ("table", "vectors") or (hints.for_fit and hints.columns):
        return True
    if hints.kind is not None and not hints.columns:
        return False
    with open_lines(file) as lines:
        head = csv_dialect.first_lines(lines)
    if not hints.columns:
        return csv_dialect.looks_like_table(head)
    found = csv_dialect.find_header(head[:1], hints.columns)
    return found is not None and found[0].delimiter not in ("", " ")
