"""The latest flagged inputs, and those that a person has marked."""

import threading
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import HTTPException

from oodit.core.cells import as_json
from oodit.jobs.watch.state import State
from oodit.service import limits

Mark = Literal["fine", "bad"]


@dataclass(eq=False)
class Flag:
    card: dict[str, Any]
    #: One line of JSON, as an update reads it. None if the model takes no updates.
    record: str | None
    size: int
    mark: Mark | None = None
    is_recent: bool = True


class Flags:
    """New flags push out old ones, but never one that was marked. A state keeps them all."""

    def __init__(self, most: int, store: State | None) -> None:
        self.most, self._store = most, store
        saved = {} if store is None else store.read("flags/")
        self._count: int = saved.pop("count", 0)
        flags = {number: Flag(**saved[str(number)]) for number in sorted(map(int, saved))}
        self._recent = {number: flag for number, flag in flags.items() if flag.is_recent}
        self._marked = {number: flag for number, flag in flags.items() if flag.mark}
        self._bytes = sum(flag.size for flag in self._recent.values())
        self._lock = threading.Lock()
        self._save(self._make_room())

    def add(self, flagged: list[tuple[dict[str, Any], dict[str, Any] | None]]) -> None:
        """Each is a card, which gets its number, and its record."""
        changed = []
        with self._lock:
            for card, record in flagged if self.most else ():
                line = None if record is None else as_json(record)
                self._count += 1
                card["number"] = None if line is None else self._count
                flag = self._recent[self._count] = Flag(
                    card, line, len(line or "") + len(str(card))
                )
                self._bytes += flag.size
                changed.append(self._count)
            self._save(changed + self._make_room())

    def _make_room(self) -> list[int]:
        gone = []
        while len(self._recent) > self.most or self._bytes > limits.KEPT_BYTES:
            gone.append(next(iter(self._recent)))
            flag = self._recent.pop(gone[-1])
            self._bytes, flag.is_recent = self._bytes - flag.size, False
        return gone

    def _save(self, numbers: list[int]) -> None:
        if self._store is not None and numbers:
            flags = {n: self._recent.get(n) or self._marked.get(n) for n in numbers}
            entries = {f"flags/{n}": flag and vars(flag) for n, flag in flags.items()}
            self._store.write(entries | {"flags/count": self._count})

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
            self._save([number])

    def records(self, mark: Mark) -> list[str]:
        with self._lock:
            return [each.record or "" for each in self._marked.values() if each.mark == mark]

    def clear_marks(self) -> None:
        with self._lock:
            cleared, self._marked = self._marked, {}
            for flag in cleared.values():
                flag.mark = None
            self._save(list(cleared))
