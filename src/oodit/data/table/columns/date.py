"""Columns of dates, with or without a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.arrays import Array
from oodit.data.cells import most_are
from oodit.data.parsing import dates
from oodit.data.parsing.dates import Order
from oodit.data.table.columns.base import Column
from oodit.data.table_form import TableForm
from oodit.errors import InputError, warn, without_warnings
from oodit.numerics.graphs.builder import Graph, Value

#: This many distinct dates in the other order, and none in the fit's, are no stray cells.
_ANOTHER_CONVENTION = 5


@dataclass(eq=False)
class DateColumn(Column):
    """Its values are days since 1970."""

    type = "date"

    #: Which came first in the fit's dates. It settles those that can be read both ways.
    order: Order | None = None

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        # A spreadsheet stores a duration of over a day as a date in 1900.
        is_duration = most_are(sample, lambda cell: getattr(cell, "year", None) in (1899, 1900))
        return not is_duration and most_are(sample, dates.looks_like_date)

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        evidence = dates.order_evidence(cells)
        return cls(name, evidence.order or dates.order_by_custom(evidence.doubtful))

    def read(self, cells: Array, form: TableForm) -> Array:
        order = form.date_orders.get(self.name, self.order)
        doubtful = None if order else dates.order_evidence(cells).doubtful
        if doubtful is not None:
            raise InputError(
                f"in the column {self.name!r}, {doubtful!r} may have its day or its month "
                "first. Write the dates as 2025-04-03, or leave the column out with --ignore."
            )
        return dates.read_dates(cells, order)

    def file_order(self, pieces: Iterable[Array], title: str) -> Order | None:
        found = dates.OrderEvidence.of_none()
        with without_warnings():  # the reading that scores gives them
            for cells in pieces:
                found = found.joined(dates.order_evidence(cells))
                if found.votes.total() >= _ANOTHER_CONVENTION:
                    break
        if self.order is None and not found.votes:
            return dates.order_by_custom(found.doubtful)
        other = next((order for order in found.votes if order != self.order), None)
        if other is None:
            return None
        is_whole_file = len(found.votes) == 1 and (
            self.order is None or found.votes[other] >= _ANOTHER_CONVENTION
        )
        order = other if is_whole_file else self.order
        if order is not None and found.doubtful is not None:
            warn(
                f"{title}: the column {self.name!r} has dates with the {other} first, unlike the "
                f"fit's. A date such as {found.doubtful} is read with the {order} first. Write "
                "2025-04-03 to be sure."
            )
        return other if is_whole_file else None

    def show(self, value: float) -> str:
        return dates.format_date(value)

    def graph_input(self, graph: Graph, name: str, needs_float64: bool) -> Value:
        return super().graph_input(graph, name, needs_float64=True)

    def probe_cells(self, given: Array) -> Array:
        return np.asarray(given * 864e8).astype("datetime64[us]")
