"""A Prometheus query as a table."""

import time
from typing import Any

import pandas as pd

from oodit.errors import InputError
from oodit.jobs.watch.budget import seconds_of
from oodit.watching.http import Endpoint, RequestError

#: Prometheus refuses a range of over 11,000 steps.
MOST_STEPS = 10_000
#: The newest samples may still be on their way into its storage.
LATE_SECONDS = 5


def server_at(address: str) -> Endpoint:
    return Endpoint(address, "Prometheus", "/api/v1/query_range")


def rows_between(server: Endpoint, query: str, first: int, last: int, step: float) -> pd.DataFrame:
    """From one multiple of the step to another. Raises RequestError if it may work later."""
    span = {"start": round(first * step, 3), "end": round(last * step, 3), "step": round(step, 3)}
    try:
        results = server.post(data={"query": query} | span).json()["data"]["result"]
    except RequestError as error:
        if error.response is None or error.response.status_code != 400:
            raise
        raise InputError(f"{server.name} refuses the query: {error.response.text[:300]}") from None
    except (ValueError, KeyError, TypeError):
        raise RequestError(f"{server.name} gave no result of a query") from None
    rows: dict[Any, dict[str, Any]] = {}
    for series in results:
        labels = dict(series["metric"])
        name, identity = labels.pop("__name__", "value"), tuple(sorted(labels.items()))
        for moment, value in series.get("values", ()):
            rows.setdefault((moment, identity), {"time": moment} | labels)[name] = float(value)
    table = pd.DataFrame([rows[key] for key in sorted(rows)])
    if rows:
        table["time"] = pd.to_datetime((1000 * table["time"]).round(), unit="ms", utc=True)
    return table


def prometheus(url: str, query: str, last: str = "14d", step: str = "1m") -> pd.DataFrame:
    """The recent past of a query, to fit the model that `oodit watch` will run on the same query.

    There is a row for each time and set of labels. The columns are `time`, the labels, and each
    metric's name, or else `value`.

    Args:
        url: Of the server, such as http://localhost:9090.
        query: In PromQL.
        last: How far to go back.
        step: The time between two rows.
    """
    server, seconds = server_at(url), seconds_of(step, "step")
    end = int((time.time() - LATE_SECONDS) // seconds)
    starts = range(end - int(seconds_of(last, "last") // seconds), end + 1, MOST_STEPS)
    try:
        tables = [
            rows_between(server, query, n, min(n + MOST_STEPS - 1, end), seconds) for n in starts
        ]
    except RequestError as error:
        raise InputError(f"{error}.") from None
    if not any(map(len, tables)):
        raise InputError(f"{server.name} has nothing for that query in the last {last}.")
    return pd.concat(tables, ignore_index=True)
