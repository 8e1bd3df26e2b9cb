"""A scan from end to end."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from oodit.core import Kind
from oodit.fitting.settings import Settings
from oodit.jobs.scan.blocks import ShelvedRows
from oodit.jobs.scan.findings import Scan
from oodit.jobs.scan.inputs import Inputs
from oodit.jobs.scan.summary import summarise, tally


class Scanned(NamedTuple):
    kind: Kind
    summary: dict[str, Any]
    #: Of the table of results. They can be read as often as needed.
    pieces: Iterable[pd.DataFrame]


def scan_sets(sets: Mapping[str, Any], settings: Settings) -> Scanned:
    tallies, shelved = [], ShelvedRows()
    for inputs in Inputs.read(sets, settings):
        found = Scan.run(inputs, settings)
        table, kind = found.table(settings.ambiguous_ratio), inputs.training.kind
        tallies.append(tally(found, table))
        if inputs.is_whole:
            return Scanned(kind, summarise(tallies), [table])
        shelved.add(table, inputs.rows)
        del found, table
    return Scanned(kind, summarise(tallies), shelved)
