"""Naming the columns that make a flagged row strange, in their own units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.batch import Batch
from oodit.data.schema import Explainer
from oodit.data.source import pick
from oodit.data.table.columns.base import Column
from oodit.data.table.columns.category import UNSEEN

_NAMED = 3
_RARE = 0.01
#: Combinations are sought among this many columns, on this many rows.
_COMBINED_COLUMNS, _COMBINED_ROWS = 64, 20_000
_LEVELS = 8


@dataclass(eq=False)
class ColumnProfile(Explainer):
    """What the known rows look like. It words reasons, and suggests values for absent cells."""

    columns: list[Column]
    #: (columns, 4): the minimum, the two ends of the usual range, the maximum. NaN for categories.
    ranges: Array
    spread: Array
    missing_share: Array
    category_shares: list[Array]
    #: A Gaussian over the numbers and common categories: for each of its axes the column and the
    #: category's code (-1 for a number), then its mean and its precision matrix.
    axes: Array
    mean: Array
    precision: Array

    @classmethod
    def fit(cls, values: Array, columns: list[Column]) -> "ColumnProfile":
        ranges, spread = np.full((len(columns), 4), np.nan), np.ones(len(columns))
        shares, axes = [], []
        for place, column in enumerate(columns):
            cells = values[np.isfinite(values[:, place]), place]
            codes = cells.astype(int) if column.vocabulary else np.zeros(0, int)
            shares.append(np.bincount(codes, minlength=len(column.vocabulary)) / len(values))
            if not column.vocabulary and len(cells):
                ranges[place] = np.quantile(cells, [0, _RARE, 1 - _RARE, 1], method="nearest")
                spread[place] = cells.std() or 1e-9
            if place < _COMBINED_COLUMNS:
                common = np.argsort(-shares[-1], kind="stable")[:_LEVELS]
                axes += [(place, code) for code in (common if column.vocabulary else [-1])]
        empty = np.zeros(0)
        profile = cls(
            columns,
            ranges,
            spread,
            np.isnan(values).mean(axis=0),
            shares,
            np.array(axes),
            empty,
            empty,
        )
        points = profile._points(values[:: 1 + len(values) // _COMBINED_ROWS])
        present = np.isfinite(points)
        profile.mean = np.where(present, points, 0).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
        centred = np.where(present, points - profile.mean, 0)
        profile.precision = np.linalg.inv(
            centred.T @ centred / len(points) + 0.01 * np.eye(len(axes))
        )
        return profile

    def _points(self, values: Array) -> Array:
        places, codes = self.axes.T
        cells = values[:, places]
        return np.asarray(np.where(codes < 0, cells / self.spread[places], 2.0 * (cells == codes)))

    def filled(self, values: Array, absent: Array) -> Array:
        """With what the rest of its row suggests in each absent cell."""
        if not absent.any():
            return values
        usual = [
            shares.argmax() if len(shares) else np.mean(ends[1:3])
            for shares, ends in zip(self.category_shares, self.ranges, strict=True)
        ]
        filled = np.where(absent, usual, values)
        places, codes = self.axes.T
        for pattern in np.unique(absent[absent.any(axis=1)], axis=0):
            rows = np.flatnonzero((absent == pattern).all(axis=1))
            sought = pattern[places]
            offsets = np.nan_to_num(self._points(values[rows]) - self.mean, posinf=0)[:, ~sought]
            # The mean of a Gaussian, given its other axes.
            precision = self.precision[sought]
            slopes = np.linalg.solve(precision[:, sought], precision[:, ~sought])
            points = self.mean[sought] - offsets @ slopes.T
            is_number = codes[sought] < 0
            columns = places[sought][is_number]
            expected = points[:, is_number] * self.spread[columns]
            filled[np.ix_(rows, columns)] = expected.clip(*self.ranges[columns][:, [0, 3]].T)
        return filled

    def reasons(self, batch: Batch) -> list[str]:
        rows = batch.values
        cells = pick(batch.records.items, batch.rows)
        unusual = ~((rows >= self.ranges[:, 1]) & (rows <= self.ranges[:, 2]))
        each = zip(rows.tolist(), unusual, self._combinations(rows), strict=True)
        return [
            self._reason(row, cells, at, np.flatnonzero(odd), *combination)
            for at, (row, odd, combination) in enumerate(each)
        ]

    def _reason(
        self,
        row: list[float],
        cells: dict[str, Array],
        at: int,
        odd: Array,
        combined: list[int],
        surprise: float,
    ) -> str:
        columns = self.columns
        found = [
            self._oddity(p, columns[p], row[p], cells[columns[p].name][at]) for p in odd.tolist()
        ]
        ranked = sorted((item for item in found if item[0] > 0), key=lambda item: -item[0])
        new = [text for strength, text in ranked if strength >= 1]
        combined = [
            p for p in combined if columns[p].is_measure or columns[p].vocabulary
        ] or combined
        # A value just past its range is no cause if the row's real fault lies elsewhere.
        barely = not ranked or (ranked[0][0] < 1.5 and surprise > 6)
        if len(combined) > 1 and barely:
            parts = [_shown(columns[p], row[p], cells[columns[p].name][at]) for p in combined]
            return f"unusual combination: {', '.join(parts)}"
        if texts := new or [text for _, text in ranked]:
            more = [f"and {len(texts) - _NAMED} more"] if len(texts) > _NAMED else []
            return "; ".join(texts[:_NAMED] + more)
        place = combined[0]
        return f"{_shown(columns[place], row[place], cells[columns[place].name][at])} is unusual"

    def _oddity(self, place: int, column: Column, value: float, cell: Any) -> tuple[float, str]:
        """How odd one cell is alone (1 or more: never seen; 0: ordinary), and in words."""
        shown = _shown(column, value, cell)
        if column.vocabulary:
            shares = self.category_shares[place]
            if value == UNSEEN or shares[int(value)] == 0:
                common = [column.vocabulary[c] for c in np.argsort(-shares) if column.vocabulary[c]]
                known = ", ".join(common[:4]) + ", ..." * (len(common) > 4)
                # A new value says little in a column that is always bringing them.
                return 1 + 20 / len(shares), f"{shown} (never seen; known: {known})"
            share = shares[int(value)]
            return 0.5 * (share < _RARE), f"{shown} (rare: {share:.2%} of known rows)"
        if math.isnan(value):
            share = self.missing_share[place]
            how = f"rare: {share:.2%} of known rows" if share else "never empty in known rows"
            return 5 if not share else 0.5 * (share < 5 * _RARE), f"{shown} ({how})"
        if math.isinf(value):
            return 1e9, f"{shown} (not {'an' if column.type == 'image' else 'a'} {column.type})"
        low, usual_low, usual_high, high = self.ranges[place].tolist()
        if math.isnan(low):
            return 5, f"{shown} (known rows have no such value)"
        if low <= value <= high:
            beyond = max(usual_low - value, value - usual_high) / self.spread[place]
            usual = _span(column, usual_low, usual_high)
            return 1 - 1 / (1 + beyond), f"{shown} (rare; usually {usual})"
        beyond = max(low - value, value - high) / self.spread[place]
        return (
            1 + beyond,
            f"{shown} (known: {'always ' if low == high else ''}{_span(column, low, high)})",
        )

    def _combinations(self, rows: Array) -> Iterator[tuple[list[int], float]]:
        """For each row, the columns least predictable from the others, and the largest such
        standard score."""
        offsets = np.nan_to_num(self._points(rows) - self.mean, posinf=0)
        scores = np.abs(offsets @ self.precision.T) / np.sqrt(np.diag(self.precision))
        starts = np.unique(self.axes[:, 0], return_index=True)[1]
        by_column = np.maximum.reduceat(scores, starts, axis=1)
        first = np.argsort(-by_column, axis=1, kind="stable")[:, :_NAMED]
        tops = np.take_along_axis(by_column, first, axis=1)
        for places, top in zip(first.tolist(), tops.tolist(), strict=True):
            yield sorted(p for i, p in enumerate(places) if i < 2 or top[i] > 0.7 * top[0]), top[0]


def _shown(column: Column, value: float, cell: Any) -> str:
    text = column.show_cell(value, cell)
    if column.is_measure and math.isfinite(value):
        return f"{column.name} = {text}"
    if math.isnan(value) or not text:
        return f"{column.name} is empty"
    return f'{column.name} = "{text[:60]}{"..." * (len(text) > 60)}"'


def _span(column: Column, low: float, high: float) -> str:
    return column.show(low) if low == high else f"{column.show(low)} to {column.show(high)}"
