"""IDX, .npy and .npz files, streamed."""

import gzip
import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from oodit import stores
from oodit.core import Array, Partition, Records, Source, limits
from oodit.core.records import rows_per_chunk
from oodit.errors import InputError
from oodit.sources.file import File
from oodit.sources.memory import array_kind, check_vector_width, memory_source

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_DAMAGE = (EOFError, OSError, ValueError, struct.error, BadZipFile, zlib.error, TokenError)
_Header = tuple[tuple[int, ...], bool, np.dtype[Any]]


@dataclass(frozen=True)
class ArrayFile:
    """One array in a file. Each format is a header, then the values in a row."""

    file: File
    opener: Callable[[], AbstractContextManager[Any]]
    read_header: Callable[[Any], _Header]

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, _Header]]:
        name = self.file.name
        with self.file.naming_damage(*_DAMAGE), self.opener() as stream:
            shape, by_column, dtype = self.read_header(stream)
            if dtype.hasobject:
                raise InputError(
                    f"{name} holds Python objects, which only pickle could load, and oodit "
                    "runs no pickle. Save it as numbers or strings, with array.astype(...)."
                )
            if not shape:
                raise InputError(f"{name} holds one value. It needs one row for each input.")
            if math.prod(shape[1:]) > 4 * limits.IMAGE_PIXELS:
                raise InputError(f"{name} has rows of the shape {shape[1:]}: too large.")
            if len(shape) == 2:
                check_vector_width(shape[1], name)
            yield stream, (shape, by_column, dtype)

    def template(self) -> tuple[int, Array]:
        """The number of rows, and an array of none with their shape and type."""
        with self._opened() as (_, (shape, _, dtype)):
            return shape[0], np.empty((0, *shape[1:]), dtype.newbyteorder("="))

    def blocks(self) -> Iterator[Array]:
        with self._opened() as (stream, (shape, by_column, dtype)):
            size = rows_per_chunk(math.prod(shape[1:]))
            # In Fortran order no row is whole until the file's end.
            step = max(shape[0], 1) if by_column else size
            for start in range(0, shape[0], step):
                part = (min(step, shape[0] - start), *shape[1:])
                content = stream.read(math.prod(part) * dtype.itemsize)
                if len(content) < math.prod(part) * dtype.itemsize:
                    raise EOFError(f"it ends before its {shape[0]:,} rows do")
                block = np.frombuffer(content, dtype).reshape(part, order="F" if by_column else "C")
                for first in range(0, len(block), size):
                    yield block[first : first + size].astype(dtype.newbyteorder("="), order="C")
            stream.read(1)  # reaching the end is what makes gzip and zip verify their checksums

    def whole(self) -> Array:
        return np.concatenate([self.template()[1], *self.blocks()])


def _npy_header(stream: Any) -> _Header:
    formats = np.lib.format
    first = formats.read_magic(stream) == (1, 0)
    return (formats.read_array_header_1_0 if first else formats.read_array_header_2_0)(stream)


def _idx_header(stream: Any) -> _Header:
    zeros, code, dimensions = struct.unpack(">HBB", stream.read(4))
    if zeros or code not in _IDX_TYPES:
        raise ValueError("it does not begin as an IDX file does")
    shape = struct.unpack(f">{dimensions}I", stream.read(4 * dimensions))
    return shape, False, np.dtype(_IDX_TYPES[code])


def open_array_file(file: File, member: str = "x") -> tuple[ArrayFile, ArrayFile | None] | None:
    """The file's array and the labels stored with it, or None if it is no array file.

    IDX files have no agreed ending, so the first bytes decide.
    """
    path = file.path
    if path.suffix.lower() == ".npz":
        return _open_npz(file, member)
    with file.naming_damage(*_DAMAGE):
        with stores.opened(path) as stream:
            opener = partial(_unzipped if stream.read(2) == b"\x1f\x8b" else stores.opened, path)
        with opener() as stream:
            start = stream.read(6)
    if start == b"\x93NUMPY" or path.suffix.lower() == ".npy":
        return ArrayFile(file, opener, _npy_header), None
    if len(start) > 3 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES:
        return ArrayFile(file, opener, _idx_header), None
    return None


def _unzipped(path: Path) -> Any:
    return gzip.open(stores.readable(path))


def _member(file: File, name: str) -> Any:
    with file.archive() as archive:
        return archive.open(name)


def _open_npz(file: File, member: str) -> tuple[ArrayFile, ArrayFile | None]:
    with file.naming_damage(*_DAMAGE), file.archive() as archive:
        stored = {name.removesuffix(".npy"): name for name in archive.namelist()}
    names = {name.lower(): inside for name, inside in stored.items()}

    def array(name: str) -> ArrayFile:
        return ArrayFile(file, partial(_member, file, names[name]), _npy_header)

    if member not in names and len(names) != 1:
        raise InputError(
            f"{file.name} has no array named {member}, only {', '.join(stored) or 'nothing'}. "
            "Save it with numpy.savez(path, x=data, y=labels)."
        )
    if member not in names:
        return array(next(iter(names))), None
    return array(member), array("y") if member == "x" and "y" in names else None


def array_source(array: ArrayFile, label_file: ArrayFile | None) -> Source:
    name = array.file.name
    rows, template = array.template()
    if template.ndim == 1 and template.dtype.kind == "U":
        return replace(memory_source(array.whole()), name=name, holds="text")

    def chunks() -> Iterator[Records]:
        labels, start = None if label_file is None else label_file.whole(), 0
        if labels is not None and len(labels) != rows:
            raise InputError(f"{name} has {rows:,} rows in x, but {len(labels):,} in y.")
        for block in array.blocks():
            yield Records(
                block, labels=None if labels is None else labels[start : start + len(block)]
            )
            start += len(block)

    return Source(name, array_kind(template, rows, name), [Partition(chunks, rows)])
