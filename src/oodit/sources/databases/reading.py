"""The rows of a table or a query, through a cursor on the server."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa

from oodit.core import ReadPlan, Records
from oodit.core.records import rows_per_chunk
from oodit.errors import warn
from oodit.sources.databases.address import Rows
from oodit.sources.databases.cells import typed_records
from oodit.sources.databases.connection import bare_query, column, connected, selection
from oodit.sources.frames import column_names
from oodit.sources.keyed_records import opened_objects

#: So many rows are fetched first, to see how large one is: a cell may hold a photo.
_FIRST_ROWS = 32
_BYTES_PER_VALUE = 8


def database_chunks(rows: Rows, plan: ReadPlan) -> Iterator[Records]:
    """A table comes in the order of its primary key, so that row numbers mean something."""
    with connected(rows) as connection:
        source, key, booleans = selection(connection, rows)
        options = {"stream_results": True}
        if rows.query is None:
            statement = sa.select(sa.text("*")).select_from(source).order_by(*map(column, key))
            result = connection.execute(statement, execution_options=options)
        else:  # not as a subquery, whose order a database may ignore
            options["no_parameters"] = True
            result = connection.exec_driver_sql(bare_query(rows.query), execution_options=options)
        with result:
            names, keys = column_names(result.keys(), str(rows)), _KeysOfObjects(plan, str(rows))
            first = result.fetchmany(_FIRST_ROWS)
            size = rows_per_chunk(max(map(_size, first), default=0) // _BYTES_PER_VALUE)
            rest = itertools.chain(first, result.yield_per(size))
            while chunk := typed_records(itertools.islice(rest, size), names, booleans):
                yield keys.opened(chunk)


def _size(row: Any) -> int:
    return sum(map(sys.getsizeof, row))


class _KeysOfObjects:
    """A JSON column gives a column for each key. Every chunk gets the columns of the first."""

    def __init__(self, plan: ReadPlan, title: str) -> None:
        self._plan, self._title = plan, title
        self._names: list[str] = []
        self._has_warned = False

    def opened(self, chunk: Records) -> Records:
        found: dict[str, Any] = {}
        for name, cells in chunk.items.items():
            is_plain = cells.dtype != object or {*map(type, cells)} == {str}
            found |= {name: cells} if is_plain else opened_objects(name, cells, self._plan)
        self._names = self._names or list(found)
        late = [name for name in found if name not in self._names and name not in chunk.items]
        if late and not self._has_warned:
            self._has_warned = True
            warn(f"{self._title}: leaving out {late[0]!r}, a key that none of its first rows has.")
        empty = np.full(len(chunk), None)
        chunk.items = {name: found.get(name, empty) for name in self._names}
        return chunk
