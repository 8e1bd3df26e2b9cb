"""A file on this machine, under the name that the user gave it, and its lines."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import chardet

from oodit.core import limits
from oodit.errors import InputError, refusing


class File(NamedTuple):
    path: Path
    #: As the user wrote it. Standard input has a path too, but that means nothing to them.
    name: str

    def naming_damage(self, *errors: type[Exception]) -> AbstractContextManager[None]:
        return refusing(errors, f"{self.name} is damaged or incomplete", "Copy it again.")


_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SAMPLE_BYTES = 4 * 2**20


@contextmanager
def open_lines(file: File, newline: str | None = None) -> Iterator[Iterator[str]]:
    opener: Any = gzip.open if file.path.suffix.lower() == ".gz" else open
    with (
        refusing((UnicodeError,), f"{file.name} is not text in one encoding", "Save it as UTF-8."),
        file.naming_damage(EOFError, gzip.BadGzipFile, zlib.error),
    ):
        with opener(file.path, "rb") as stream:
            encoding = chardet.detect(
                stream.read(_SAMPLE_BYTES),
                max_bytes=_SAMPLE_BYTES,
                include_encodings=_ENCODINGS,
                no_match_encoding="utf-8",
            )["encoding"]
        # What follows a sample of plain ASCII is most likely UTF-8.
        encoding = "utf-8" if encoding in (None, "ascii") else encoding
        with opener(file.path, "rt", encoding=encoding, newline=newline) as text:
            yield _bounded_lines(text, file.name)


def _bounded_lines(text: TextIO, name: str) -> Iterator[str]:
    most = limits.LINE_CHARACTERS
    while line := text.readline(most + 1):
        if len(line) > most:
            raise InputError(f"{name} has a line of over {most:,} characters, which is the limit.")
        yield line
