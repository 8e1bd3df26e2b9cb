"""The latest flagged inputs, and those that a person has marked."""

import threading
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import HTTPException

from oodit.core.cells import as_json
from oodit.service import limits

Mark = Literal["fine", "bad"]


@dataclass(eq=False)
class Flag:
    card: dict[str, Any]
    #: One line of JSON, as an update reads it. None if the model takes no updates.
    record: str | None
    size: int
    mark: Mark | None = None


class Flags:
    """In memory alone. New flags push out old ones, but never one that was marked."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._count = self._bytes = 0
        self._recent: dict[int, Flag] = {}
        self._marked: dict[int, Flag] = {}
        self._lock = threading.Lock()

    def add(self, card: dict[str, Any], record: dict[str, Any] | None) -> None:
        """Gives the card its number."""
        line = None if record is None else as_json(record)
        with self._lock:
            self._count += 1
            card["number"] = None if line is None else self._count
            flag = self._recent[self._count] = Flag(card, line, len(line or "") + len(str(card)))
            self._bytes += flag.size
            while len(self._recent) > self.most or self._bytes > limits.KEPT_BYTES:
                self._bytes -= self._recent.pop(next(iter(self._recent))).size

    def latest(self, count: int) -> list[dict[str, Any]]:
        with self._lock:
            flags = list(self._recent.values())[::-1][:count]
        return [flag.card | {"mark": flag.mark} for flag in flags]

    def mark(self, number: int, mark: Mark | None) -> None:
        with self._lock:
            flag = self._marked.get(number) or self._recent.get(number)
            if flag is None or flag.record is None:
                raise HTTPException(404, "That flag is no longer kept. Send its input again.")
            others = [each for each in self._marked.values() if each is not flag]
            size = flag.size + sum(each.size for each in others)
            if mark and (len(others) >= limits.MARKED or size > limits.KEPT_BYTES):
                raise HTTPException(429, "No more marks fit. Download them, and then clear them.")
            flag.mark, self._marked[number] = mark, flag
            if mark is None:
                del self._marked[number]

    def records(self, mark: Mark) -> list[str]:
        with self._lock:
            return [each.record or "" for each in self._marked.values() if each.mark == mark]

    def clear_marks(self) -> None:
        with self._lock:
            for flag in self._marked.values():
                flag.mark = None
            self._marked.clear()
