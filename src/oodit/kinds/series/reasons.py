"""From what a view blames in a signal to a reason in the column's own terms."""

import math
from dataclasses import dataclass

import numpy as np

from oodit.core import Batch, Past, Reason
from oodit.core.past import DEPARTURE, LEVEL_RUN, WANDER
from oodit.kinds.abilities import Blame
from oodit.kinds.table.columns.base import Column
from oodit.numerics.series.channels import Channels
from oodit.numerics.series.signals import Signals

#: A departure is called a change of level once it has lasted this many rows.
_NEW_LEVEL = 24


@dataclass(frozen=True)
class SeriesReasons:
    columns: list[Column]
    channels: Channels
    signals: Signals | None

    def explain(self, batch: Batch, blames: list[Blame]) -> list[Reason]:
        assert batch.past is not None
        found, history = [], batch.past.history
        channels = {place: at for at, place in enumerate(self.channels.places.tolist())}
        runs = np.broadcast_to(history.of_channels(LEVEL_RUN), (len(history.times), len(channels)))
        rows = zip(batch.rows, batch.past.rows, batch.values.tolist(), strict=True)
        expected = self._expected_cells(batch.past, blames)
        for (row, at, values), blame, (usual, spread) in zip(rows, blames, expected, strict=True):
            column, symptom = self.columns[blame.place], blame.symptom
            cell = column.show_cell(values[blame.place], batch.records.items[column.name][row])
            shown = f"{column.name} = {cell[:60]}" if cell else f"{column.name} is empty"
            if (channel := channels.get(blame.place)) is not None and cell:
                if (run := int(runs[at, channel])) >= _NEW_LEVEL:
                    is_high = history.tracked[at, [DEPARTURE, WANDER], channel].sum() > 0
                    side = "high" if is_high else "low"
                    symptom = f"a change of level, {side} for about {run} rows"
                if self.signals is not None and self.signals.counts[channel]:
                    symptom = f"in its rate, {symptom}"
            reason, suggested = f"{shown}: {symptom}", None
            if not math.isnan(usual):
                suggested = column.suggestion(usual, spread)
                reason += f", expected about {column.show_suggestion(suggested)}"
            found.append(Reason("cell", reason, column.name, cell, suggested))
        return found

    def _expected_cells(self, past: Past, blames: list[Blame]) -> list[list[float]]:
        """For each: the cell that its expected signal stands for, and how far that varies."""
        places, expected = np.array([(blame.place, blame.expected) for blame in blames]).T
        found = np.column_stack([expected, np.abs(expected)])
        signals = self.channels.read(past.alone())
        for channel, place in enumerate(self.channels.places):
            rows, spread = np.flatnonzero(places == place), self.channels.spread[channel]
            found[rows, 1] = spread
            if self.signals is not None and len(rows):
                change = expected[rows] - signals[rows, channel] + [[0], [spread]]
                cells = self.signals.cells_if(past.history, past.rows[rows], channel, change)
                found[rows] = np.column_stack([cells[0], np.abs(cells[1] - cells[0])])
        return found.tolist()  # type: ignore[no-any-return]
