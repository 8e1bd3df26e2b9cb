"""The tables of `drift/`, with made-up anomalies among their later rows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

NAMES = ("electricity", "gas", "census")
ANOMALIES = 0.01


class DriftingTable(NamedTuple):
    rows: pd.DataFrame
    periods: np.ndarray
    #: The rows after the first quarter of the periods, with the anomalies in their places.
    later: pd.DataFrame
    #: For each of those, the sort of anomaly that it is, or "".
    sorts: np.ndarray

    @property
    def first(self) -> pd.DataFrame:
        return self.rows[: len(self.rows) - len(self.later)]


def read(data: Path, name: str, seed: int = 0) -> DriftingTable:
    """An anomaly has either one number ten times too large, or half of its cells from other rows
    of its period."""
    rows = pd.read_parquet(data / "drift" / f"{name}.parquet").drop(columns="label")
    periods, random = rows.pop("period").to_numpy(), np.random.default_rng(seed)
    start = int(np.searchsorted(periods, len(np.unique(periods)) // 4))
    later = rows[start:].reset_index(drop=True)
    sorts = np.where(
        random.random(len(later)) < ANOMALIES, random.choice(["unit", "mixed"], len(later)), ""
    )
    numbers = [name for name in rows if rows[name].dtype.kind == "f"]
    for at in np.flatnonzero(sorts == "unit"):
        later.loc[at, random.choice(numbers)] *= 10
    for at in np.flatnonzero(sorts == "mixed"):
        peers = np.flatnonzero(periods == periods[start + at])
        for column in random.choice(rows.columns, rows.shape[1] // 2, replace=False):
            later.loc[at, column] = rows[column].iat[random.choice(peers)]
    return DriftingTable(rows, periods, later, sorts)
