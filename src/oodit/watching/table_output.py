"""Appending results to a table of a database exactly once, as `Output` does to a file."""

import uuid
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oodit.jobs.watch.state import State
from oodit.report import result_table
from oodit.report.result_files import arrow_tables
from oodit.sources.databases.address import Rows
from oodit.sources.databases.connection import DatabaseError
from oodit.watching.tails.base import UnavailableError

_DUE = "table/due"


class TableOutput:
    def __init__(self, rows: Rows, state: State) -> None:
        self._rows, self._state = result_table.named(rows), state
        result_table.check_table(self._rows, of_watch=True)
        saved = state.read("table/").get("due")
        self._due = saved and pa.ipc.open_stream(bytes(saved[0])).read_all()
        #: Whether the database may have taken them, though it never said so.
        self._was_tried = True

    def entries(self, table: pd.DataFrame) -> dict[str, Any]:
        marked = table.assign(**{result_table.BATCH: uuid.uuid4().hex})
        self._due, self._was_tried = next(arrow_tables([marked], {"frozen_p_value": [0.0]})), False
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), self._due.schema) as writer:
            writer.write_table(self._due)
        return {_DUE: (np.frombuffer(sink.getvalue(), np.uint8),)}

    def flush(self) -> None:
        if not self._due:
            return
        may_be_there, self._was_tried = self._was_tried, True
        try:
            result_table.append_batch(self._due, self._rows, may_be_there)
        except DatabaseError as error:
            raise UnavailableError(f"{str(error).rstrip('.')}.") from None
        self._due = None
        self._state.write({_DUE: None})
