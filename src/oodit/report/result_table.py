"""Writing the result table into a database, in one transaction."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from oodit.core.shelf import Shelf
from oodit.errors import InputError
from oodit.jobs.score.results import COLUMNS
from oodit.sources.databases.address import Rows
from oodit.sources.databases.connection import TableName, connected

#: In a watch's table, this column names the transaction that wrote each row.
BATCH = "watch_batch"
_USUAL_NAME = "oodit_results"
_TYPES = {pa.float64(): sa.Double, pa.int64(): sa.BigInteger, pa.bool_(): sa.Boolean}


def named(rows: Rows) -> Rows:
    return replace(rows, table=rows.table or _USUAL_NAME)


def check_table(rows: Rows, of_watch: bool = False) -> None:
    """By a trial that is rolled back."""
    if rows.system == "duckdb":
        raise InputError(f"oodit does not write to DuckDB, as {rows} is. Write Parquet instead.")
    file = rows.file
    if file is not None and not file.exists():  # a trial would leave an empty file
        if not file.parent.is_dir():
            raise InputError(f"Cannot write {rows}: the folder {file.parent} does not exist.")
        return
    with connected(rows, to_write=True) as connection:
        if connection.dialect.name in ("postgresql", "sqlite"):  # others commit a new table at once
            schema = pa.schema([(BATCH if of_watch else "id", pa.string())])
            connection.execute(_target(connection, rows, schema).delete().where(sa.false()))


def write_table(tables: Iterable[Any], rows: Rows) -> None:
    """They are Arrow's, and at least one. They wait on disk, so that no lock is held while the
    inputs are read, which may be from the same database."""
    shelf = Shelf()
    places = [shelf.put(table) for table in tables]
    with connected(rows, to_write=True) as connection:
        target = _target(connection, rows, shelf.get(places[0]).schema)
        connection.execute(target.delete())
        for table in map(shelf.get, places):
            if len(table):
                connection.execute(target.insert(), _without_nul(table).to_pylist())
        connection.commit()


def append_batch(table: Any, rows: Rows, may_be_there: bool) -> None:
    """`table` is Arrow's, with one value in `BATCH`. To look for that takes a pass over all."""
    with connected(rows, to_write=True) as connection:
        target = _target(connection, rows, table.schema)
        earlier = sa.select(sa.exists().where(target.c[BATCH] == table[BATCH][0].as_py()))
        if not (may_be_there and connection.scalar(earlier)):
            connection.execute(target.insert(), _without_nul(table).to_pylist())
            connection.commit()


def _target(connection: sa.Connection, rows: Rows, schema: Any) -> sa.Table:
    """A table of earlier results keeps its grants, indexes and views. Any other is left alone."""
    name, inspector = TableName.parsed(connection, rows.table or ""), sa.inspect(connection)
    columns = (sa.Column(field.name, _TYPES.get(field.type, sa.Text)) for field in schema)
    table = sa.Table(name.clause.name, sa.MetaData(), *columns, schema=name.clause.schema)
    if not inspector.has_table(*name):
        table.create(connection)
        return table
    found = {column["name"] for column in inspector.get_columns(*name)}
    if not found >= {*COLUMNS} or (BATCH in found) != (BATCH in schema.names):
        whose = "a watch's" if BATCH in schema.names else "a score's or a scan's"
        raise InputError(f"{rows} exists, and is no table of {whose} results. Choose another name.")
    return table


def _without_nul(table: Any) -> Any:
    """PostgreSQL's text cannot hold that character."""
    from pyarrow.compute import replace_substring

    columns = [replace_substring(c, "\0", "\ufffd") if c.type == pa.string() else c for c in table]
    return pa.table(columns, table.schema.names)
