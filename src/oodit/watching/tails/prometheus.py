"""A Prometheus query, at each step of the model's series. A gap is caught up with afterwards."""

import time
from dataclasses import replace

from oodit.core.past import WARM_UP
from oodit.jobs.watch.state import State
from oodit.kinds.abilities import InTime
from oodit.model.model import Model
from oodit.watching.http import RequestError
from oodit.watching.prometheus import LATE_SECONDS, rows_between, server_at
from oodit.watching.tails.base import Arrival, Tail, UnavailableError

_USUAL_STEP, _MOST_STEPS = 60.0, 500


class PrometheusTail(Tail):
    def __init__(self, state: State, key: str, address: str, query: str) -> None:
        super().__init__(state, key)
        self._server, self._query = server_at(address), query

    def read(self, model: Model, most: int) -> Arrival | None:
        kind, step, summary = model.kind, _USUAL_STEP, model.kind.summary()
        if isinstance(kind, InTime) and kind.rows_per_second() is not None:
            step = kind.time_channels().step
        now = int((time.time() - LATE_SECONDS) // step)
        # A first run begins a little earlier, so that its series have a past.
        first = round(self.places.get("time", (now - WARM_UP) * step) / step) + 1
        if (last := min(now, first + min(most, _MOST_STEPS) - 1)) < first:
            return None
        try:
            rows = rows_between(self._server, self._query, first, last, step)
        except RequestError as error:
            raise UnavailableError(f"{error}.") from None
        if rows.empty:
            return Arrival(None, 0, {"time": last * step})
        names, columns = {"time": summary.get("time") or "time"}, list(summary.get("columns", ()))
        values = rows.select_dtypes(float).columns
        if len(values) == len(columns) == 1:  # a model that was fitted on a file has its own name
            names[values[0]] = columns[0]
        # As records, in which a metric that is absent for a while is an empty cell.
        source = model.open(rows.rename(columns=names).to_dict("records"))
        source = replace(source, name="Prometheus")
        return Arrival(source, last - first + 1, {"time": last * step}, shares_columns=True)
