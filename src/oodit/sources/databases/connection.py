"""Reaching a database through SQLAlchemy, and naming a table or a query in it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from oodit.errors import InputError, suggest
from oodit.sources.databases.address import Rows, chosen_table

#: How long to wait for another program to let go of a SQLite file.
_LOCKED_SECONDS = 60


class DatabaseError(InputError):
    """The database did not answer, or refused."""


@contextmanager
def connected(rows: Rows, to_write: bool = False) -> Iterator[sa.Connection]:
    """Nothing is committed unless the caller does so. Any failure becomes a refusal."""
    engine = _engine(rows, to_write)
    try:
        with engine.connect() as connection:
            if rows.system == "postgresql":
                connection.execution_options(postgresql_readonly=not to_write)
            if engine.driver == "psycopg":
                from oodit.sources.databases.postgres import allow_any_time

                allow_any_time(connection.connection.driver_connection)
            yield connection
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        # Not SQLAlchemy's own text, which quotes the statement and its values.
        said = " ".join(str(getattr(error, "orig", None) or error).split("\nLINE ")[0].split())
        raise DatabaseError(f"Cannot {'write' if to_write else 'read'} {rows}: {said}") from None
    finally:
        engine.dispose()


def _sqlite(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, _LOCKED_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    # SQLite takes any bytes for text, and one such cell would fail the whole query.
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _engine(rows: Rows, to_write: bool) -> sa.Engine:
    if (file := rows.file) is not None:
        if not to_write and not file.is_file():
            raise InputError(f"There is no database file {file}. Check the path.")
        uri = f"{file.as_uri()}?mode={'rwc' if to_write else 'ro'}"
        engine = sa.create_engine("sqlite://", poolclass=sa.NullPool, creator=lambda: _sqlite(uri))
        # Python's driver would leave CREATE TABLE out of the transaction.
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        return engine
    # The rest of such a password would be taken for the host, and quoted in the error.
    if rows.url.partition("://")[2].partition(":")[2].count("@") > 1:
        raise InputError(f"{rows} has more than one @. In a password or an option, write %40.")
    try:
        url = sa.make_url(rows.url)
        if url.drivername.lower() in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        return sa.create_engine(url, poolclass=sa.NullPool)
    except ModuleNotFoundError as error:
        if error.name == "psycopg":
            raise
        raise InputError(f"{rows} needs the driver {error.name}. Install it.") from None
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            f"{rows} is no URL of a database that SQLAlchemy knows. It should look like "
            "postgresql://user@host:5432/database."
        ) from None


class TableName(NamedTuple):
    name: str
    schema: str | None

    @classmethod
    def parsed(cls, connection: sa.Connection, written: str) -> "TableName":
        """A dot follows a schema, unless a table has it in its name."""
        schema, _, name = written.partition(".")
        inspector = sa.inspect(connection)
        if name and schema in inspector.get_schema_names() and not inspector.has_table(written):
            return cls(name, schema)
        return cls(written, None)

    @property
    def clause(self) -> sa.TableClause:
        schema = self.schema and sa.quoted_name(self.schema, True)
        return sa.table(sa.quoted_name(self.name, True), schema=schema)


class Selection(NamedTuple):
    #: What to select from.
    source: Any
    primary_key: list[str]
    #: Those of SQLite's columns whose 0 and 1 stand for false and true.
    booleans: frozenset[str]


def column(name: str) -> sa.ColumnClause[Any]:
    return sa.column(sa.quoted_name(name, True))


def bare_query(query: str) -> str:
    return query.strip().rstrip("; \t\r\n")


def table_of(connection: sa.Connection, rows: Rows) -> str:
    return rows.table or chosen_table(rows, _tables(connection))


def _tables(connection: sa.Connection) -> list[str]:
    inspector = sa.inspect(connection)
    return sorted([*inspector.get_table_names(), *inspector.get_view_names()])


def selection(connection: sa.Connection, rows: Rows) -> Selection:
    source: Any
    if rows.query is not None:
        # A colon would name a parameter, and a comment on the last line would hide the bracket.
        source = sa.text(bare_query(rows.query).replace(":", r"\:") + "\n").columns().subquery("q")
        key = []
    else:
        inspector = sa.inspect(connection)
        table = TableName.parsed(connection, table_of(connection, rows))
        if not inspector.has_table(*table):
            hint = suggest(table.name, _tables(connection))
            raise InputError(f"{rows}: there is no such table. {hint}")
        source, key = table.clause, inspector.get_pk_constraint(*table)["constrained_columns"]
    booleans = _booleans(connection, source) if rows.system == "sqlite" else frozenset()
    return Selection(source, key, booleans)


def _booleans(connection: sa.Connection, source: Any) -> frozenset[str]:
    """Only a view tells the declared types of a query's columns. This one lives in memory."""
    everything = sa.select(sa.text("*")).select_from(source).compile(connection)
    connection.exec_driver_sql(f"CREATE TEMP VIEW oodit_types AS {everything}")
    columns = connection.exec_driver_sql("PRAGMA temp.table_info(oodit_types)").all()
    connection.exec_driver_sql("DROP VIEW temp.oodit_types")
    return frozenset(each.name for each in columns if each.type.upper().startswith("BOOL"))
