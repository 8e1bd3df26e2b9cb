"""Naming the columns that make a flagged row strange, in their own units."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Batch, Reason, pick
from oodit.core.cells import shortened
from oodit.core.reason import Cause
from oodit.errors import joined
from oodit.kinds.abilities import Explainer
from oodit.kinds.table.columns.category import UNSEEN
from oodit.kinds.table.profile import RARE, ColumnProfile
from oodit.numerics.relations.model import CLEAR_EVIDENCE, RelationModel

_NAMED = 3
#: The strengths of a cell that was never seen, and of one that is a cause whatever else is wrong.
_NEW, _PLAIN = 1, 1.5


class Oddity(NamedTuple):
    """What is odd about one cell, taken alone."""

    strength: float
    place: int
    text: str


class Fault(NamedTuple):
    text: str
    place: int
    cause: Cause = "cell"


@dataclass(eq=False)
class TableExplainer(ColumnProfile, Explainer):
    def explain(self, batch: Batch, relations: RelationModel | None = None) -> list[Reason]:
        values, cells = batch.values, pick(batch.records.items, batch.rows)
        rows = [Row(self, row, cells, at) for at, row in enumerate(values.tolist())]
        is_unusual = ~((values >= self.ranges[:, 1]) & (values <= self.ranges[:, 2]))
        oddities = [
            row.oddities(np.flatnonzero(odd)) for row, odd in zip(rows, is_unusual, strict=True)
        ]
        scores = self.standard_scores(values)
        causes = list(map(Row.cause, rows, oddities, scores))
        if relations is None:
            return list(map(Row.explanation, rows, causes))

        suspects, evidence = relations.suspects(values)
        is_plain = np.array([bool(found) and found[0].strength >= _PLAIN for found in oddities])
        has_sources = np.array([bool(relations.sources_of(place)) for place in suspects.tolist()])
        is_related = (evidence >= CLEAR_EVIDENCE) & has_sources & ~is_plain
        places = np.where(is_related, suspects, [cause.place for cause in causes])
        low, high = self.ranges[places][:, [0, 3]].T  # NaN for a category, which these pass over
        expected = relations.expected(values, places)
        expected = np.where(np.isnan(expected), np.nan, np.fmin(np.fmax(expected, low), high))
        given = values[np.arange(len(rows)), places]
        differs = np.where(np.isnan(expected), np.isfinite(given), expected != given)
        for at in np.flatnonzero(is_related & differs):
            place = int(places[at])
            found = rows[at].mismatch(place, float(expected[at]), relations.sources_of(place))
            causes[at] = found or causes[at]
        expected[places != [cause.place for cause in causes]] = np.nan
        return list(map(Row.explanation, rows, causes, expected.tolist()))


@dataclass
class Row:
    profile: ColumnProfile
    values: list[float]
    #: Those of the whole batch, and this row's place in it.
    cells: dict[str, Array]
    at: int

    def explanation(self, cause: Fault, expected: float = math.nan) -> Reason:
        column = self.profile.columns[cause.place]
        suggestion = None if math.isnan(expected) else self._suggestion(cause.place, expected)
        return Reason(cause.cause, cause.text, column.name, self._text(cause.place), suggestion)

    def mismatch(self, place: int, expected: float, sources: list[int]) -> Fault | None:
        """None if the cell is the expected one, as far as the two are shown."""
        columns = self.profile.columns
        value = "" if math.isnan(expected) else self._suggestion(place, expected)
        if value == "":
            wanted = "no value"
        elif columns[place].is_measure:
            shown = columns[place].show_suggestion(value)
            if shown == self._text(place):
                return None
            wanted = f"about {shown}"
        else:
            wanted = _quoted(str(value))
        names = joined([columns[source].name for source in sources])
        return Fault(f"{self._shown(place)}, expected {wanted} from {names}", place)

    def _suggestion(self, place: int, expected: float) -> float | str | None:
        return self.profile.columns[place].suggestion(expected, self.profile.spread[place])

    def oddities(self, places: Array) -> list[Oddity]:
        """The oddest first."""
        found = (self._oddity(place) for place in places.tolist())
        return sorted((each for each in found if each.strength > 0), key=lambda o: -o.strength)

    def cause(self, oddities: list[Oddity], scores: Array) -> Fault:
        """Without a prediction of each cell. `scores` are the row's `standard_scores`."""
        columns = self.profile.columns
        first = np.argsort(-scores, kind="stable")[:_NAMED].tolist()
        combined = [p for i, p in enumerate(first) if i < 2 or scores[p] > 0.7 * scores[first[0]]]
        combined = [
            p for p in combined if columns[p].is_measure or columns[p].vocabulary
        ] or combined
        # A value just past its range is no cause if the row's real fault lies elsewhere.
        barely = not oddities or (oddities[0].strength < _PLAIN and scores[first[0]] > 6)
        if len(combined) > 1 and barely:
            parts = ", ".join(map(self._shown, sorted(combined)))
            return Fault(f"unusual combination: {parts}", combined[0], "combination")
        if not oddities:
            return Fault(f"{self._shown(combined[0])} is unusual", combined[0])
        texts = [each.text for each in oddities if each.strength >= _NEW]
        texts = texts or [each.text for each in oddities]
        more = [f"and {len(texts) - _NAMED} more"] if len(texts) > _NAMED else []
        return Fault("; ".join(texts[:_NAMED] + more), oddities[0].place)

    def _oddity(self, place: int) -> Oddity:
        judge = self._odd_category if self.profile.columns[place].vocabulary else self._odd_value
        strength, remark = judge(place, self.values[place])
        return Oddity(strength, place, f"{self._shown(place)} ({remark})" if strength else "")

    def _odd_category(self, place: int, code: float) -> tuple[float, str]:
        shares, names = self.profile.category_shares[place], self.profile.columns[place].vocabulary
        if code == UNSEEN or shares[int(code)] == 0:
            common = [names[c] for c in np.argsort(-shares)[:6] if names[c] and shares[c]]
            known = ", ".join(common[:4]) + ", ..." * (len(common) > 4)
            # A new value says little in a column that is always bringing them.
            return _NEW + 20 / len(shares), f"never seen; known: {known}"
        share = shares[int(code)]
        return 0.5 * (share < RARE), f"rare: {share:.2%} of known rows"

    def _odd_value(self, place: int, value: float) -> tuple[float, str]:
        column, spread = self.profile.columns[place], self.profile.spread[place]
        if math.isnan(value):
            share = self.profile.missing_share[place]
            if not share:
                return 5, "never empty in known rows"
            return 0.5 * (share < 5 * RARE), f"rare: {share:.2%} of known rows"
        if math.isinf(value):
            share = self.profile.word_share[place]
            article = "an" if column.type[0] in "aeiou" else "a"
            return 0.5 * (share < 5 * RARE) if share else 1e9, f"not {article} {column.type}"
        low, usual_low, usual_high, high = self.profile.ranges[place].tolist()
        if math.isnan(low):
            return 5, "known rows have no such value"
        if low == high and math.isclose(value, low, rel_tol=1e-6):  # 0.3 in 32 bits and in 64
            return 0, ""
        if low <= value <= high:
            beyond = max(usual_low - value, value - usual_high) / spread
            usual = column.show_range(usual_low, usual_high).removeprefix("always ")
            return 1 - 1 / (1 + beyond), f"rare; usually {usual}"
        is_first_negative = value < 0 <= low
        strength = _NEW + max(low - value, value - high) / spread + 2 * is_first_negative
        return strength, f"known: {column.show_range(low, high)}"

    def _text(self, place: int) -> str:
        column = self.profile.columns[place]
        return column.show_cell(self.values[place], self.cells[column.name][self.at])

    def _shown(self, place: int) -> str:
        column, value, text = self.profile.columns[place], self.values[place], self._text(place)
        if column.is_measure and math.isfinite(value):
            return f"{column.name} = {text}"
        if math.isnan(value) or not text:
            return f"{column.name} is empty"
        return f"{column.name} = {_quoted(text)}"


def _quoted(text: str) -> str:
    return f'"{shortened(text, 60)}"'
