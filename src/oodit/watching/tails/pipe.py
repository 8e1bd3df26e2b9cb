"""Standard input, or a named pipe. It cannot be read twice, so what comes is first saved."""

import queue
import sys
import threading
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from oodit.errors import InputError
from oodit.jobs.watch.feed import Refused
from oodit.jobs.watch.state import State
from oodit.model.model import Model
from oodit.sources.file import File
from oodit.sources.pipes import STANDARD_INPUT
from oodit.watching.tails import lines
from oodit.watching.tails.base import Arrival, Tail

_PIECE_BYTES, _PIECES = 2**16, 16


class PipeTail(Tail):
    comes_to_an_end = True

    def __init__(self, state: State, key: str, name: str) -> None:
        super().__init__(state, key)
        if name == STANDARD_INPUT and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("SOURCE is -, but nothing is piped to standard input.")
        self._file = File(Path(name).absolute(), "<stdin>" if name == STANDARD_INPUT else name)
        self._pieces = queue.Queue[bytes](_PIECES)
        #: Whether the saved bytes are an earlier run's, and whether the writer has closed the pipe.
        self._is_left_over, self._is_closed = True, False
        self._fresh, self._is_leaving = b"", False
        threading.Thread(target=self._listen, args=[name], daemon=True).start()

    def _listen(self, name: str) -> None:
        given: Any = sys.stdin.buffer if name == STANDARD_INPUT else None
        # Without a buffer, whose lock this thread would still hold as the program ends.
        with (
            suppress(OSError),
            nullcontext(getattr(given, "raw", given)) if given else open(name, "rb", 0) as pipe,
        ):
            while not self._is_leaving and (piece := pipe.read(_PIECE_BYTES)):
                self._pieces.put(piece)
        self._pieces.put(b"")

    def _unread(self) -> bytes:
        return bytes(self.places["unread"][0]) if "unread" in self.places else b""

    def read(self, model: Model, most: int) -> Arrival | None:
        if (found := self._from_saved(model, most)) is not None:
            return found
        if self._is_left_over:
            self._is_left_over = False
            cut = Refused(self._file.name, "its line was cut short when the watch stopped")
            places = {"unread": None, "form": lines.carried_on(self.places.get("form", {}))}
            return Arrival(cut if self._unread().strip() else None, 1, places)
        was_closed = self._is_closed
        if self._save_pieces() or self._is_closed != was_closed:
            return self.read(model, most)
        self.has_ended = self._is_closed
        return None

    def _from_saved(self, model: Model, most: int) -> Arrival | None:
        data, form = self._unread(), self.places.get("form", {})
        try:
            taken = lines.take(data, self._is_closed, form, self._file, model, most)
        except InputError:
            self.give_up()
            raise
        places = {"unread": _entry(data[taken.bytes_used :]), "form": taken.form}
        is_table = taken.form.get("format") == "csv"
        return Arrival(taken.source, taken.size, places, is_table) if taken.bytes_used else None

    def _save_pieces(self) -> bool:
        for _ in range(_PIECES):
            if not self._receive(0.002):
                break
        fresh, self._fresh = self._fresh, b""
        if fresh:
            self.state.write(self.entries(places := {"unread": _entry(self._unread() + fresh)}))
            self.moved(places)
        return bool(fresh)

    def _receive(self, seconds: float) -> bool:
        try:
            piece = self._pieces.get(timeout=seconds)
        except queue.Empty:
            return False
        self._fresh, self._is_closed = self._fresh + piece, not piece
        return bool(piece)

    def wait(self, seconds: float, stop: threading.Event) -> None:
        self._receive(min(seconds, 0.5))

    def give_up(self) -> None:
        """Or they would stop every later run too. If the stream once worked, they are kept."""
        if "format" not in self.places.get("form", {}):
            self.state.write(self.entries({"unread": None}))

    def close(self) -> None:
        self._is_leaving = True
        while not self._is_left_over and self._save_pieces():
            pass


def _entry(data: bytes) -> tuple[Any] | None:
    return (np.frombuffer(data, np.uint8),) if data else None
