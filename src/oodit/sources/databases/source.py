"""A table or a query as a `Source`."""

from typing import Any

from oodit.core import Partition, ReadPlan, Source
from oodit.errors import naming_extras
from oodit.sources.databases.address import rows_at
from oodit.sources.spool import Spool


def database_source(data: Any, plan: ReadPlan) -> Source | None:
    """The database is asked once, since its rows and their order may change from then on."""
    if (rows := rows_at(data)) is None:
        return None
    with naming_extras():
        if rows.system == "duckdb":
            from oodit.sources.databases.duck import duckdb_chunks

            spool = Spool(duckdb_chunks(rows, plan))
        else:
            from oodit.sources.databases.reading import database_chunks

            spool = Spool(database_chunks(rows, plan))
        next(iter(spool), None)  # so that a wrong address is refused before any work
        # A file is locked against its writers until it has been read, so that is done at once.
        length = None if rows.file is None else sum(map(len, spool))
    return Source(str(rows), "table", [Partition(spool.__iter__, length)])
