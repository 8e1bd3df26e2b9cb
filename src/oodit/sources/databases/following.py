"""Following a table as it grows, by a key that rises.

A transaction may take its key early and commit late, so the highest key that was read is no safe
place to go on from. The place therefore has a floor, up to which all is done, and remembers each
row that was given above it. The floor passes a key only once that is settled: every transaction
that was open when the key was first seen has ended. Only PostgreSQL tells of those, and SQLite has
one writer at a time. On any database, the floor also stays some rows behind.
"""

import datetime
import hashlib
import itertools
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import pandas as pd
import sqlalchemy as sa

from oodit.errors import InputError, counted, warn
from oodit.sources.databases.address import Rows
from oodit.sources.databases.cells import typed_records
from oodit.sources.databases.connection import Selection, column, connected, selection, table_of
from oodit.sources.frames import column_names
from oodit.sources.roles import find_column

#: The floor stays this many rows behind. Beyond the second number, rows wait until they settle.
_ROWS_BEHIND, MOST_REMEMBERED = 200, 1000
#: Most transactions end within moments, so a call waits that long for them.
_PAUSES, _PAUSE_SECONDS = 10, 0.05
#: Each open transaction of this database, and whether it writes. Taking a serial number counts.
#: Any user may ask. A prepared transaction has no process.
_TRANSACTIONS = sa.text("""
    SELECT l.virtualtransaction, bool_or(l.mode = 'RowExclusiveLock'), bool_or(l.pid IS NULL)
    FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
    WHERE l.pid IS DISTINCT FROM pg_backend_pid() AND l.mode <> 'SIReadLock'
      AND (l.pid IS NULL OR a.datname = current_database() AND a.usesysid IS NOT NULL)
    GROUP BY 1
""")
_FROM_TEXT: dict[str, Any] = {
    "int": int,
    "float": float,
    "str": str,
    "Decimal": Decimal,
    "UUID": uuid.UUID,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}
#: Plain JSON. A key is written as its type and its text.
Place = dict[str, Any]
#: `seen` has the digests of the rows of each key above the floor, and `top` is the highest of those
#: keys. If there is none, `closed` counts the rows at the floor.
_START: Place = dict.fromkeys(["floor", "top", "settled", "waiting"]) | {"seen": {}, "closed": 0}


class _Group(NamedTuple):
    """The rows that share a key."""

    key: str
    digests: list[str]
    is_settled: bool


def rows_after(
    rows: Rows, key: str | None, place: Place | None = None, limit: int = 10_000
) -> tuple[pd.DataFrame, Place]:
    """The rows that no earlier call gave, in the order of `key`, and the place for the next call.

    Without `key`, the primary key must be one whole number. The first call has no place. The same
    place gives the same rows again, so store the new one together with whatever was made of them.
    Call again until no row comes. More than `limit` come only if they share one key.
    """
    if rows.system == "duckdb":
        raise InputError(f"{rows} cannot be followed, since DuckDB lets no one read as it writes.")
    with connected(rows) as connection:
        place = dict(place or _START)
        if rows.query is None:  # the only table need not stay so: the results may join it
            place["table"] = place.get("table") or table_of(connection, rows)
        chosen = selection(connection, replace(rows, table=place.get("table")))
        table = _Table(connection, chosen, key, str(rows))
        if place.setdefault("key", table.key) != table.key:
            raise InputError(f"{rows} was followed by {place['key']!r} so far, not {table.key!r}.")
        place |= table.settling(place["settled"], place["waiting"])
        table.warn_of_missed_rows(place)
        with table.above(place) as found:
            given, groups = _new_rows(table, found, place["seen"], max(limit, 1))
    return table.frame(given), place | _raised_floor(groups)


def _new_rows(
    table: "_Table", found: Iterable[Sequence[Any]], seen: dict[str, list[str]], limit: int
) -> tuple[list[Sequence[Any]], list[_Group]]:
    """Those to give, and all that have then been given above the floor."""
    given: list[Sequence[Any]] = []
    groups, is_full = [], False
    unsettled = sum(map(len, seen.values()))
    at = table.names.index(table.key)
    for key, group in itertools.groupby(found, lambda row: row[at]):
        alike = list(group)
        *_, is_settled, is_among_seen = alike[0]
        if is_full and not is_among_seen:
            break
        known = seen.get(written := _written(key), [])
        if (count := len(alike) - len(known)) > 0 and not is_full:
            is_full = bool(given) and len(given) + count > limit
            is_full |= not is_settled and unsettled + count > MOST_REMEMBERED
            if not is_full:
                given += table.others(alike, known)
                known, unsettled = [*map(table.digest, alike)], unsettled + count
        unsettled -= len(known) * bool(is_settled)
        if known:  # the floor must not pass a row that was left for the next call
            groups.append(_Group(written, known, bool(is_settled) and not is_full))
    return given, groups


def _raised_floor(groups: list[_Group]) -> Place:
    count, passed = sum(len(group.digests) for group in groups), 0
    while count > _ROWS_BEHIND and groups[passed].is_settled:
        # The highest key stays open for as long as there is room, since more rows may share it.
        if passed == len(groups) - 1 and count <= MOST_REMEMBERED:
            break
        count -= len(groups[passed].digests)
        passed += 1
    moved: Place = {"seen": {group.key: group.digests for group in groups[passed:]}}
    moved["top"] = groups[-1].key if groups else None
    if passed:
        last = groups[passed - 1]
        moved |= {"floor": last.key, "closed": len(last.digests) * (passed == len(groups))}
    return moved


def _written(key: Any) -> str:
    if (name := type(key).__name__) not in _FROM_TEXT:
        raise InputError(f"A key must be a number, a time or a text that rises, not {name}.")
    if isinstance(key, datetime.datetime) and key.tzinfo is not None:
        key = key.astimezone(datetime.UTC)
    return f"{name} {key}"


def _value(written: str) -> Any:
    """It has no SQL type, so that the database reads it as one of the key's own."""
    name, _, text = written.partition(" ")
    return sa.literal(_FROM_TEXT[name](text), sa.types.NullType())


class _Table:
    """The questions to the database. It makes every comparison of keys, by its own collation."""

    def __init__(
        self, connection: sa.Connection, chosen: Selection, key: str | None, title: str
    ) -> None:
        self._connection, self._chosen, self._title = connection, chosen, title
        spelt = list(connection.execute(self._select(sa.text("*")).where(sa.false())).keys())
        self.names = column_names(spelt, title)
        unknown = InputError(f"{title} has no serial key. Name a column that rises with --key.")
        if key is None and len(chosen.primary_key) != 1:
            raise unknown
        self.key = find_column(self.names, key or chosen.primary_key[0], title)
        self._key = column(spelt[self.names.index(self.key)])
        if key is None and not isinstance(self._highest(), int | None):  # a UUID does not rise
            raise unknown
        self._identity = [*map(spelt.index, chosen.primary_key or spelt)]
        self._all = [*map(column, spelt)]

    def _select(self, *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self._chosen.source)

    def _highest(self) -> Any:
        found = self._select(self._key).where(self._key.is_not(None)).order_by(self._key.desc())
        return self._connection.scalar(found.limit(1))

    def _open_transactions(self, only_writers: bool) -> dict[str, bool]:
        """Whether each is a prepared one. What is read after this sees all that have ended."""
        if self._connection.dialect.name != "postgresql":
            return {}
        self._connection.rollback()
        found = self._connection.execute(_TRANSACTIONS).all()
        self._connection.rollback()
        return {name: prepared for name, writes, prepared in found if writes or not only_writers}

    def _have_ended(self, names: list[str]) -> bool:
        # A transaction gets another name as it is prepared.
        now = self._open_transactions(only_writers=False) if names else {}
        return now.keys().isdisjoint(names) and not any(now.values())

    def settling(self, settled: str | None, waiting: Place | None) -> Place:
        """The highest key that is settled, and one that will be when some transactions end."""
        if waiting is not None:
            if not self._have_ended(waiting["for"]):
                return {}
            settled = waiting["key"]
        if (highest := self._highest()) is None:
            return {"settled": settled, "waiting": None}
        # A time may be that of the transaction's start, before it has written anything.
        names = sorted(self._open_transactions(only_writers=isinstance(highest, int)))
        for _ in range(_PAUSES):
            if self._have_ended(names):
                return {"settled": _written(highest), "waiting": None}
            time.sleep(_PAUSE_SECONDS)
        return {"settled": settled, "waiting": {"key": _written(highest), "for": names}}

    def warn_of_missed_rows(self, place: Place) -> None:
        def has(*conditions: Any) -> bool:
            found = self._select(sa.literal(1)).where(*conditions).limit(1)
            return self._connection.scalar(found) is not None

        title, name = self._title, repr(self.key)
        if has(self._key.is_(None)):
            warn(f"{title}: passing over the rows whose {name} is empty.")
        if place["floor"] is None:
            return
        floor = _value(place["floor"])
        if not has(self._key >= floor) and has():
            warn(f"{title}: its {name} has gone back. No row comes until it is as high as it was.")
        if place["closed"]:
            count = self._connection.scalar(self._select(sa.func.count()).where(self._key == floor))
            if count > place["closed"]:
                warn(
                    f"{title}: missed {counted(count - place['closed'], 'row')} with a {name} that "
                    f"over {MOST_REMEMBERED:,} earlier rows had. Follow a serial number instead."
                )

    def above(self, place: Place) -> sa.CursorResult[Any]:
        """Each row ends with whether it is settled, and whether one above it was given."""

        def up_to(written: str | None) -> Any:
            is_below = sa.false() if written is None else self._key <= _value(written)
            return sa.case((is_below, 1), else_=0).label(None)

        marks = up_to(place["settled"]), up_to(place["top"])
        statement = self._select(*self._all, *marks).where(self._key.is_not(None))
        if place["floor"] is not None:
            statement = statement.where(self._key > _value(place["floor"]))
        options = {"stream_results": True}
        return self._connection.execute(statement.order_by(self._key), execution_options=options)

    def digest(self, row: Sequence[Any]) -> str:
        """What tells it from other rows of its key: its primary key, or else all its cells."""
        text = "\0".join(str(row[place]) for place in self._identity)
        return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()

    def others(self, rows: list[Sequence[Any]], known: list[str]) -> list[Sequence[Any]]:
        """No more than their number has grown by, since a known row may have been changed."""
        left, found = Counter(known), []
        for row in rows if known else ():
            left[digest := self.digest(row)] -= 1
            found += [row] * (left[digest] < 0)
        return found[len(known) - len(rows) :] if known else rows

    def frame(self, rows: list[Sequence[Any]]) -> pd.DataFrame:
        if not rows:
            return pd.DataFrame(columns=self.names)
        records = typed_records(
            (row[: len(self.names)] for row in rows), self.names, self._chosen.booleans
        )
        frame = pd.DataFrame(records.items)
        return frame.assign(
            **{n: frame[n].dt.tz_localize(z) for n, z in records.form.zones.items()}
        )
