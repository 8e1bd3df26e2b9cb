"""A file here or in an object store, under the name that the user gave it, and its lines."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TextIO, cast

import chardet

from oodit import stores
from oodit.core import limits
from oodit.errors import InputError, listed, refusing


class File(NamedTuple):
    path: Path
    #: As the user wrote it. Standard input has a path too, but that means nothing to them.
    name: str

    def naming_damage(self, *errors: type[Exception]) -> AbstractContextManager[None]:
        return refusing(errors, f"{self.name} is damaged or incomplete", "Copy it again.")

    @property
    def is_zip(self) -> bool:
        return self.path.suffix.lower() == ".zip"

    @property
    def suffix(self) -> str:
        """The ending of what it holds, once that is unpacked."""
        name = self._member() if self.is_zip else self.path.name
        return Path(name.lower().removesuffix("" if self.is_zip else ".gz")).suffix

    def inside(self, relative: str) -> "File":
        return File(self.path / relative, stores.shown(Path(self.name, relative)))

    def archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(stores.readable(self.path))

    def unpacked(self) -> IO[bytes]:
        if not self.is_zip:
            if self.path.suffix.lower() == ".gz":
                return cast(IO[bytes], gzip.open(stores.readable(self.path)))
            return stores.opened(self.path)
        locked = refusing((RuntimeError,), f"{self.name} cannot be opened", "Unpack it first.")
        with locked, self.archive() as archive:
            return archive.open(self._member())

    def _member(self) -> str:
        with self.naming_damage(zipfile.BadZipFile), self.archive() as archive:
            names = [name for name in archive.namelist() if not _BESIDE_DATA.search(name)]
        if len(names) != 1:
            held = listed(names, "file", 3) if names else "no file"
            raise InputError(f"{self.name} holds {held}. Unpack it, and pass a file or the folder.")
        return names[0]


#: In an archive: folders, hidden files and notes.
_BESIDE_DATA = re.compile(r"/$|(^|/)(\.[^./]|__MACOSX/|(readme|licen[cs]e)\b)", re.I)
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SAMPLE_BYTES = 4 * 2**20


@contextmanager
def open_lines(file: File, newline: str | None = None) -> Iterator[Iterator[str]]:
    with (
        refusing((UnicodeError,), f"{file.name} is not text in one encoding", "Save it as UTF-8."),
        file.naming_damage(EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error),
    ):
        with file.unpacked() as stream:
            encoding = chardet.detect(
                stream.read(_SAMPLE_BYTES),
                max_bytes=_SAMPLE_BYTES,
                include_encodings=_ENCODINGS,
                no_match_encoding="utf-8",
            )["encoding"]
        # What follows a sample of plain ASCII is most likely UTF-8.
        encoding = "utf-8" if encoding in (None, "ascii") else encoding
        with io.TextIOWrapper(file.unpacked(), encoding, newline=newline) as text:
            yield _bounded_lines(text, file.name)


def _bounded_lines(text: TextIO, name: str) -> Iterator[str]:
    most = limits.LINE_CHARACTERS
    while line := text.readline(most + 1):
        if len(line) > most:
            raise InputError(f"{name} has a line of over {most:,} characters, which is the limit.")
        yield line
