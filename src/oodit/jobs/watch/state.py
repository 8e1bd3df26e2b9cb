"""A watch's state: one SQLite file, which one process has at a time."""

import io
import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from oodit import stores
from oodit.errors import InputError
from oodit.jobs.watch.events import Event, with_id

FORMAT, FILE = 1, "state.sqlite"
_APPLICATION = int.from_bytes(b"oodi")
#: Events that every receiver has had are kept for the page. Others are kept far longer.
_MOST_SENT, _MOST_UNSENT = 1000, 100_000
_TABLES = f"""
    begin;
    create table entries (key text primary key, json text, arrays blob);
    create table events (number integer primary key, json text not null);
    create table receivers (name text primary key, sent integer not null);
    pragma application_id = {_APPLICATION};
    pragma user_version = {FORMAT};
    commit;
"""


class StateError(OSError):
    """The state cannot be read or written. All that was committed before is still there."""


class State:
    """Entries by key, and the events. An entry is plain data, or else a tuple of arrays."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        if stores.is_remote(self.folder):
            raise InputError(f"A state must be on a disk, and {stores.shown(self.folder)} is not.")
        self._lock, self._receivers = threading.Lock(), list[str]()
        #: The arrays that are in the file. They never change, so one that is the same is not sent.
        self._written: dict[str, tuple[Any, ...]] = {}
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if not (path := self.folder / FILE).exists():  # closing it would drop a lock on it
                path.touch(0o600)
        except OSError as error:
            raise InputError(f"Cannot keep a state in {folder}: {error.strerror}.") from error
        self._file = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        with self._using() as file:
            # The lock is kept until the process ends, however it does.
            file.executescript("pragma locking_mode = exclusive; begin exclusive; commit")
            (application,), (version,), (tables,) = (
                file.execute(f"select {what}").fetchone()
                for what in (
                    "* from pragma_application_id",
                    "* from pragma_user_version",
                    "count(*) from sqlite_master",
                )
            )
            if tables and application != _APPLICATION:
                raise InputError(f"{self.folder / FILE} is no state of oodit. Use another folder.")
            if version > FORMAT:
                raise InputError(
                    f"{self.folder} holds a state of format {version}, from a newer oodit: upgrade."
                )
            file.executescript(
                "pragma journal_mode = wal; pragma synchronous = full; "
                "pragma journal_size_limit = 4000000;" + _TABLES * (not tables)
            )

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._file:
                yield self._file
        except sqlite3.ProgrammingError as error:
            raise InputError(f"The feed on {self.folder} was closed, or replaced.") from error
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"Another watch, service or feed is using the state {self.folder}. Stop that "
                    "one, or give this one a folder of its own."
                ) from error
            raise StateError(
                f"Cannot use the state {self.folder}: {error}. Once that is mended, the same "
                "command goes on from the last input that was saved."
            ) from error

    def read(self, prefix: str) -> dict[str, Any]:
        """The entries whose keys start so, by the rest of their keys."""
        query = "select key, json, arrays from entries where key >= ? and key < ? order by rowid"
        with self._using() as file:
            rows = file.execute(query, [prefix, prefix + "\U0010ffff"]).fetchall()
        found = {key: json.loads(text) if text else _arrays(blob) for key, text, blob in rows}
        self._written |= {key: each for key, each in found.items() if isinstance(each, tuple)}
        return {key.removeprefix(prefix): each for key, each in found.items()}

    def write(self, changes: Mapping[str, Any], events: Sequence[Event] = ()) -> list[Event]:
        """All or nothing. None removes an entry. Gives the events with their ids."""
        new = {key: each for key, each in changes.items() if not self._holds(key, each)}
        rows = [(key, *_stored(each)) for key, each in new.items() if each is not None]
        with self._using() as file:
            gone = [(key,) for key, each in new.items() if each is None]
            file.executemany("delete from entries where key = ?", gone)
            file.executemany("replace into entries values (?, ?, ?)", rows)
            told = self._append(file, events) if events else []
        for key, each in new.items():
            self._written.pop(key, None)
            self._written |= {key: each} if isinstance(each, tuple) else {}
        return told

    def _holds(self, key: str, entry: Any) -> bool:
        old = self._written.get(key)
        is_alike = isinstance(entry, tuple) and old is not None and len(old) == len(entry)
        return is_alike and all(a is b for a, b in zip(old or (), entry, strict=True))

    def _append(self, file: sqlite3.Connection, events: Sequence[Event]) -> list[Event]:
        last = _last_event(file)
        rows = {at: with_id(event, at) for at, event in enumerate(events, last + 1)}
        texts = [(number, json.dumps(event)) for number, event in rows.items()]
        file.executemany("insert into events values (?, ?)", texts)
        for event in rows.values():
            key = f"open/{event['episode']}"
            if event["event"] == "opened":
                file.execute("replace into entries values (?, ?, null)", [key, json.dumps(event)])
            elif event["event"] == "closed":
                file.execute("delete from entries where key = ?", [key])
        (sent,) = file.execute("select coalesce(min(sent), ?) from receivers", [last]).fetchone()
        oldest = max(min(sent, last - _MOST_SENT), last - _MOST_UNSENT)
        file.execute("delete from events where number <= ?", [oldest])
        return list(rows.values())

    def still_open(self) -> list[Event]:
        """The events that opened an episode, or a silence, which has not closed."""
        return list(self.read("open/").values())

    def latest_events(self, count: int = _MOST_SENT) -> list[Event]:
        """The oldest first."""
        with self._using() as file:
            query = "select json from events order by number desc limit ?"
            return [json.loads(text) for (text,) in file.execute(query, [count]).fetchall()[::-1]]

    def add_receiver(self, name: str) -> None:
        """A new one gets only the events that are to come."""
        with self._using() as file:
            file.execute("insert or ignore into receivers values (?, ?)", [name, _last_event(file)])
        self._receivers.append(name)

    def unsent(self, receiver: str) -> list[tuple[int, Event]]:
        """The next few, with their numbers."""
        query = (
            "select number, json from events where number > "
            "(select sent from receivers where name = ?) order by number limit 1000"
        )
        with self._using() as file:
            return [(number, json.loads(text)) for number, text in file.execute(query, [receiver])]

    def backlog(self) -> int:
        """How many events the slowest of this run's receivers still lacks."""
        with self._using() as file:
            sent, last = dict(file.execute("select name, sent from receivers")), _last_event(file)
        return int(max((last - sent[name] for name in self._receivers), default=0))

    def mark_sent(self, receiver: str, number: int) -> None:
        with self._using() as file:
            file.execute("update receivers set sent = ? where name = ?", [number, receiver])


def _last_event(file: sqlite3.Connection) -> int:
    return int(file.execute("select coalesce(max(number), 0) from events").fetchone()[0])


def _stored(entry: Any) -> tuple[str | None, bytes | None]:
    if not isinstance(entry, tuple):
        return json.dumps(entry, default=str), None
    stream = io.BytesIO()
    for array in entry:
        np.save(stream, array, allow_pickle=False)
    return None, stream.getvalue()


def _arrays(blob: bytes) -> tuple[Any, ...]:
    stream, found = io.BytesIO(blob), []
    while stream.tell() < len(blob):
        found.append(np.load(stream, allow_pickle=False))
    return tuple(found)
