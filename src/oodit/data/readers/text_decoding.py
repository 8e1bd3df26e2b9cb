"""Bytes to text, for every reader of text files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import chardet

from oodit.errors import InputError

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SAMPLE_BYTES = 4 * 2**20


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as stream:
            encoding = chardet.detect(
                stream.read(_SAMPLE_BYTES),
                max_bytes=_SAMPLE_BYTES,
                include_encodings=_ENCODINGS,
                no_match_encoding="utf-8",
            )["encoding"]
        # What follows a sample of plain ASCII is most likely UTF-8.
        encoding = "utf-8" if encoding in (None, "ascii") else encoding
        with opener(path, "rt", encoding=encoding, newline=newline) as text:
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{path} is not text in one encoding ({error}). Save it as UTF-8."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Copy it again.") from error
