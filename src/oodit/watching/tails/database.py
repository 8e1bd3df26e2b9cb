"""A table or a query, followed by a key that rises."""

from dataclasses import replace

from oodit.jobs.watch.state import State
from oodit.model.model import Model
from oodit.sources.databases.address import Rows
from oodit.sources.databases.connection import DatabaseError
from oodit.sources.databases.following import rows_after
from oodit.watching.tails.base import Arrival, Tail, UnavailableError


class DatabaseTail(Tail):
    def __init__(self, state: State, key: str, rows: Rows, column: str | None) -> None:
        super().__init__(state, key)
        self._rows, self._column = rows, column

    def read(self, model: Model, most: int) -> Arrival | None:
        before = self.places.get("rows")
        try:
            frame, place = rows_after(self._rows, self._column, before, most)
        except DatabaseError as error:
            if before is None:  # it has never answered, so the address may be wrong
                raise
            raise UnavailableError(f"{str(error).rstrip('.')}.") from None
        if frame.empty:
            return None if place == before else Arrival(None, 0, {"rows": place})
        source = replace(model.open(frame), name=str(self._rows))
        return Arrival(source, len(frame), {"rows": place}, shares_columns=True)
