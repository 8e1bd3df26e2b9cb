"""A DuckDB file, read through its own library, which gives Arrow batches."""

from collections.abc import Iterator
from typing import Any

import duckdb

from oodit.core import ReadPlan, Records, TableForm
from oodit.core.records import rows_per_chunk
from oodit.errors import InputError, refusing, suggest
from oodit.sources.arrow_files import table_chunks
from oodit.sources.databases.address import Rows, chosen_table


def duckdb_chunks(rows: Rows, plan: ReadPlan) -> Iterator[Records]:
    if rows.file is None or not rows.file.is_file():
        raise InputError(f"There is no database file {rows.file}. Check the path.")
    with (
        refusing((duckdb.Error, OSError), f"Cannot read {rows}", "Check the file and the query."),
        duckdb.connect(str(rows.file), read_only=True) as connection,
    ):
        # A cursor's zone would otherwise be this machine's.
        connection.execute("SET TimeZone = 'UTC'")
        result: Any = connection.sql(rows.query or f"SELECT * FROM {_table(connection, rows)}")
        if result is None:
            raise InputError(f"{rows} gives no rows. Write it as a SELECT.")
        # The name changed in 1.5.
        reader = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
        for batch in reader(rows_per_chunk(len(result.columns))):
            yield from table_chunks(batch, str(rows), plan, TableForm())


def _table(connection: duckdb.DuckDBPyConnection, rows: Rows) -> str:
    """Quoted, and as the catalogue spells it."""
    listing = connection.execute("SELECT table_schema, table_name FROM information_schema.tables")
    found = {(n if s == "main" else f"{s}.{n}"): (s, n) for s, n in sorted(listing.fetchall())}
    name = rows.table or chosen_table(rows, list(found))
    if (parts := found.get(name) or found.get(name.removeprefix("main."))) is None:
        raise InputError(f"{rows}: there is no such table. {suggest(name, found)}")
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)
