"""The latest flagged inputs, those that were tried on the page, and those that a person marked."""

import hashlib
import json
import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from fastapi import HTTPException

from oodit.core.cells import as_json, as_objects, as_text
from oodit.jobs.watch.state import State
from oodit.service import limits

Mark = Literal["fine", "bad"]


@dataclass(eq=False)
class Flag:
    #: Of a page's table. Its `key` stands for its content, so a mark cannot land on another input.
    row: dict[str, Any]
    #: One line of JSON, as an update reads it. None if the model takes no updates.
    record: str | None
    size: int
    mark: Mark | None = None

    @classmethod
    def of(cls, row: dict[str, Any], record: dict[str, Any] | None, roles: Collection[str]) -> Self:
        """Its id and its label, which are among the `roles`, make it no other input."""
        if record is None:
            return cls(row | {"key": None}, None, len(str(row)))
        cells = sorted((name, _spelt(cell)) for name, cell in record.items() if name not in roles)
        key, line = hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:32], as_json(record)
        return cls(row | {"key": key}, line, len(line) + len(str(row)))


def _spelt(cell: Any) -> str:
    """Alike, whether it was typed, read from a file or sent as JSON."""
    text = as_text(as_objects(cell) if hasattr(cell, "tolist") else cell)
    try:
        return repr(float(text))
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text


class Flags:
    """New inputs push out old ones, but never one that was marked. A state keeps all but trials."""

    def __init__(self, most: int, store: State | None) -> None:
        self.most, self._store = most, store
        saved, marked = ({} if store is None else store.read(each) for each in ("flags/", "marks/"))
        #: Of all the flags so far, which numbers them.
        self.count: int = saved.pop("count", 0)
        self._recent = {number: Flag(**saved[str(number)]) for number in sorted(map(int, saved))}
        self._marked = {key: Flag(**each) for key, each in marked.items()}
        self._tried: dict[str, Flag] = {}
        self._bytes = sum(flag.size for flag in self._recent.values())
        self._lock = threading.Lock()
        self._save(self._make_room())

    def add(self, flags: list[Flag], count: int) -> None:
        """They are the last of `count` new flags."""
        if not flags:
            return
        with self._lock:
            self.count += count
            new = dict(enumerate(flags, self.count - len(flags) + 1))
            for number, flag in new.items():
                flag.row |= {"number": number, "received": round(time.time())}
                self._bytes += flag.size
            self._recent |= new
            self._save({f"flags/{n}": vars(flag) for n, flag in new.items()} | self._make_room())

    def _make_room(self) -> dict[str, Any]:
        gone: dict[str, Any] = {}
        while len(self._recent) > self.most or self._bytes > limits.KEPT_BYTES:
            self._bytes -= self._recent.pop(number := next(iter(self._recent))).size
            gone[f"flags/{number}"] = None
        return gone

    def _save(self, entries: dict[str, Any]) -> None:
        if self._store is not None and entries:
            self._store.write(entries | {"flags/count": self.count})

    def offer(self, tried: list[Flag]) -> None:
        """So that they can be marked. The last stay longest."""
        with self._lock:
            for flag in tried:
                if not self.most:
                    flag.row["key"] = None
                elif (key := flag.row["key"]) is not None:
                    self._tried.pop(key, None)
                    self._tried[key] = flag
            size = sum(flag.size for flag in self._tried.values())
            while size > limits.KEPT_BYTES:
                size -= self._tried.pop(next(iter(self._tried))).size

    def latest(self, after: int) -> dict[str, Any]:
        """The rows of those with a higher number, and which numbers are still kept."""
        with self._lock:
            rows = [flag.row for number, flag in self._recent.items() if number > after]
            return {"new": rows, "oldest": next(iter(self._recent), 0), "count": self.count}

    def mark(self, keys: Sequence[str], mark: Mark | None) -> None:
        """All of them, or none."""
        with self._lock:
            known = {flag.row["key"]: flag for flag in self._recent.values()} | self._tried
            known |= self._marked
            if mark and not known.keys() >= set(keys):
                raise HTTPException(404, "That input is no longer kept. Send it again.")
            new = {key: mark and replace(known[key], mark=mark) for key in keys}
            marked = {key: flag for key, flag in (self._marked | new).items() if flag}
            size = sum(flag.size for flag in marked.values())
            if mark and (len(marked) > limits.MARKED or size > limits.KEPT_BYTES):
                raise HTTPException(429, "No more marks fit. Download them, and then clear them.")
            self._save({f"marks/{key}": flag and vars(flag) for key, flag in new.items()})
            # So that a mark that was taken off by mistake can be put back.
            self._tried |= {key: self._marked[key] for key in self._marked.keys() - marked.keys()}
            self._marked = marked
        self.offer([])

    def marked(self) -> dict[str, Flag]:
        return self._marked
