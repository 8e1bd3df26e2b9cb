"""How a table's columns differ between earlier and later rows."""

import numpy as np

from oodit.core import Array, Source
from oodit.errors import InputError
from oodit.kinds.abilities import Drifts
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.content import ContentColumn
from oodit.options import Options
from oodit.sources.roles import match_column

#: A column drifts if this share of its rows would have to move, beyond what chance gives. It runs
#: away if as many of its later values are new, since those after the fit will nearly all be.
_LEAST_SHARE = 0.1
_RARE = 0.005
#: In a series, this share of the rows come after the one above, and resemble it this much.
_IN_ORDER, _LEAST_CORRELATION = 0.95, 0.5


class DriftingRows(Drifts):
    columns: list[Column]
    clock: Column | None

    def recording_times(self, source: Source) -> Array | None:
        if (clock := self.clock) is None:
            return None
        pieces = (clock.read(chunk.items[clock.name], chunk.form) for chunk in source.chunks())
        try:
            return np.concatenate(list(pieces))
        except InputError:  # the day and the month are in doubt, so the rows' order must serve
            return np.arange(source.counted(), dtype=float)

    def drifting_columns(self, earlier: Array, later: Array) -> list[str]:
        chance = 1.5 * np.sqrt(1 / len(earlier) + 1 / len(later))
        distances = {
            column.name: (_distance if column.is_measure else _new_categories)(first, second)
            for column, first, second in zip(self.columns, earlier.T, later.T, strict=True)
        }
        ranked = sorted(distances, key=lambda name: -distances[name])
        return [name for name in ranked if distances[name] > _LEAST_SHARE + chance]

    def runaway_columns(self, earlier: Array, later: Array, options: Options) -> list[str]:
        asked = [*(options.keep or ()), *(options.types or ())]
        least = _LEAST_SHARE + 1 / np.sqrt(len(later))
        found, half = [], len(later) // 2
        for column, first, second in zip(self.columns, earlier.T, later.T, strict=True):
            new_share = _out_of_range if column.is_measure else _new_categories
            # One step or one incident is over by the last rows. A trend goes on to the end.
            goes_on = new_share(np.append(first, second[:half]), second[half:]) > least / 2
            is_runaway = goes_on and new_share(first, second) > least
            if is_runaway and match_column(asked, column.name) is None:
                found.append(column.name)
        # A network reads every column, and so does a user who says that they are vectors.
        needs_all = options.network is not None or options.kind == "vectors"
        has_number = any(column.type == "number" for column in self.columns)
        return [] if needs_all or (len(found) == len(self.columns) and not has_number) else found

    def time_of_series(self, values: Array, times: Array, drifting: list[str]) -> str | None:
        is_plain = not any(isinstance(column, ContentColumn) for column in self.columns)
        if self.clock is None or not is_plain or np.mean(times[1:] > times[:-1]) < _IN_ORDER:
            return None
        moving = (c.is_measure and c.name in drifting for c in self.columns)
        follows = any(map(_follows_itself, values.T[list(moving)]))
        return self.clock.name if follows else None


def _distance(first: Array, second: Array) -> float:
    """Kolmogorov and Smirnov's."""
    both = np.concatenate([first, second])
    shares = [np.searchsorted(np.sort(side), both, "right") / len(side) for side in (first, second)]
    return float(np.abs(shares[0] - shares[1]).max())


def _new_categories(first: Array, second: Array) -> float:
    """The share of the second that were rare or absent, beyond what a long tail brings."""
    codes, counts = np.unique(first, return_counts=True)
    common = codes[counts > max(1, _RARE * len(first))]
    return float(np.isin(first, common).mean() - np.isin(second, common).mean())


def _out_of_range(first: Array, second: Array) -> float:
    """The share of the second."""
    finite = first[np.isfinite(first)]
    low, high = np.quantile(finite, [_RARE, 1 - _RARE]) if len(finite) else (np.inf, -np.inf)
    return float(np.mean(np.isfinite(second) & ((second < low) | (second > high))))


def _follows_itself(values: Array) -> bool:
    """By ranks, so that a spike does not count. A mean square step is 2 (1 - r) variances."""
    finite = values[np.isfinite(values)]
    ranks = np.searchsorted(np.sort(finite), finite).astype(float)
    if len(ranks) < 2:
        return False
    return bool(np.mean(np.diff(ranks) ** 2) < 2 * (1 - _LEAST_CORRELATION) * ranks.var())
