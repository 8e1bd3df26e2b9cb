"""Appending results exactly once. They are saved in the state first, so a stop can be made good."""

import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from oodit import stores
from oodit.errors import InputError, naming_extras
from oodit.files import check_output
from oodit.jobs.score.results import COLUMNS
from oodit.jobs.watch.state import State
from oodit.report.result_files import write_csv, write_json_lines
from oodit.sources.databases.address import rows_at

_SUFFIXES = (".csv", ".jsonl")
_HEADER = ",".join([*COLUMNS, "frozen_p_value"]) + "\n"


class AnyOutput(Protocol):
    def entries(self, table: pd.DataFrame) -> dict[str, Any]:
        """To be saved along with the inputs' state. Then call `flush`."""

    def flush(self) -> None: ...


def open_output(name: str | None, state: State, inputs: Iterable[Path | str | None]) -> AnyOutput:
    if name is None:
        return Output(None, state)
    if (rows := rows_at(name)) is not None:
        with naming_extras():
            from oodit.watching.table_output import TableOutput

        return TableOutput(rows, state)
    if stores.is_remote(path := Path(name)) or path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"Results cannot be appended to {name}. Give a .csv or .jsonl file on this machine, "
            "or a table of a database."
        )
    check_output(path, inputs)
    return Output(path, state)


class Output:
    """Without a path they are printed, unless that would be to a terminal. It never cuts a file."""

    def __init__(self, path: Path | None, state: State) -> None:
        self._path, self._state = path, state
        self._is_csv = path is None or path.suffix.lower() == ".csv"
        self._name = None if path is None else str(path.resolve())
        self._has_printed = False
        self._check_existing()
        saved = state.read("output/")
        #: The bytes that are due, and where in the file they start, if they were meant for it.
        self._due = bytes(saved["bytes"][0]) if saved else b""
        self._offset = saved["place"][1] if saved and saved["place"][0] == self._name else None
        self.flush()

    def _check_existing(self) -> None:
        if self._path is None or not self._size():
            return
        with self._path.open("rb") as file:
            start = file.read(len(_HEADER)).decode(errors="replace")
        if not (_HEADER.startswith(start) if self._is_csv else start.startswith("{")):
            raise InputError(f"{self._path} holds something else than a watch's results.")

    def _size(self) -> int:
        return self._path.stat().st_size if self._path and self._path.exists() else 0

    def entries(self, table: pd.DataFrame) -> dict[str, Any]:
        if self._path is None and sys.stdout.isatty():
            return {}
        (write_csv if self._is_csv else write_json_lines)([table], text := io.StringIO())
        self._due = text.getvalue().removeprefix(_HEADER).encode(errors="backslashreplace")
        self._offset = self._size()
        place = [self._name, self._offset]
        return {"output/bytes": (np.frombuffer(self._due, np.uint8),), "output/place": place}

    def flush(self) -> None:
        if not self._due:
            return
        if self._path is None:
            sys.stdout.write(_HEADER * (not self._has_printed) + self._due.decode())
            sys.stdout.flush()
            self._has_printed = True
        else:
            try:
                self._append(self._path)
            except OSError as error:
                raise InputError(
                    f"Cannot write {self._path}: {error.strerror}. Once that is mended, the same "
                    "command goes on with nothing lost."
                ) from error
        self._due = b""
        self._state.write({"output/bytes": None, "output/place": None})

    def _append(self, path: Path) -> None:
        with path.open("ab+", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            start = size if self._offset is None else min(self._offset, size)
            data = self._due_at(file, start)
            file.seek(start)
            there = file.read(len(data))
            # If it holds something else there, it is another file by now.
            rest = data[len(there) :] if data.startswith(there) else self._due_at(file, size)
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())

    def _due_at(self, file: io.FileIO, start: int) -> bytes:
        if not start:
            return _HEADER.encode() * self._is_csv + self._due
        file.seek(start - 1)
        return b"\n" * (file.read(1) != b"\n") + self._due
