"""Standard input and other pipes. They can be read only once, so they are copied to a file."""

import atexit
import gzip
import shutil
import sys
import tempfile
import zipfile
import zlib
from contextlib import nullcontext, suppress
from pathlib import Path

from oodit.errors import InputError

STANDARD_INPUT = "-"
_FOLDER = "oodit-pipe-"
#: A pipe has no name to tell its format by.
_SUFFIXES_BY_START = {
    b"PAR1": ".parquet",
    b"ARROW1": ".arrow",
    b"\x93NUMPY": ".npy",
    b"\x89PNG": ".png",
    b"\xff\xd8\xff": ".jpg",
    b"II*\0": ".tif",
    b"MM\0*": ".tif",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"\0\0\x08": ".idx",
    b'{"': ".json",
    b"{\n": ".json",
    b"[{": ".json",
    b"[\n": ".json",
}


def saved_pipe(name: str) -> Path:
    """The copy lasts until the process ends."""
    if name == STANDARD_INPUT and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("DATA is -, but nothing is piped to standard input.")
    folder = Path(tempfile.mkdtemp(prefix=_FOLDER))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = folder / "stdin"
    with (
        nullcontext(sys.stdin.buffer) if name == STANDARD_INPUT else open(name, "rb") as pipe,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(pipe, file)
    return copy.rename(copy.with_name(copy.name + _suffix(copy)))


def is_saved_pipe(path: Path) -> bool:
    return path.parent.name.startswith(_FOLDER)


def _suffix(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if all(name.endswith(".npy") for name in names):
            return ".npz"
        return ".xlsx" if "xl/workbook.xml" in names else ".ods" if "mimetype" in names else ".zip"
    packed = start.startswith(b"\x1f\x8b")
    if packed:
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as unpacked:
            start = unpacked.read(64)  # the reader names any damage
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "ignore").encode()
    start = start.removeprefix(b"\xef\xbb\xbf").translate(None, b" \r").lstrip(b"\n")
    found = (suffix for magic, suffix in _SUFFIXES_BY_START.items() if start.startswith(magic))
    return next(found, ".txt") + ".gz" * packed
