"""How surprising each cell is, given the rest of its row."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful, fitted
from oodit.numerics.curves import Curves
from oodit.numerics.forest.regression import DrawSummary, RegressionForests, Target
from oodit.numerics.relations.features import RelationFeatures
from oodit.numerics.relations.lookups import EMPTY, Lookup, find_lookups, with_lookups
from oodit.numerics.relations.screening import predictors

#: The fit learns from at most this many rows, each tree from at most this many of those, and the
#: evidence from the errors on this many.
_ROWS, _ROWS_FOR_A_TREE, _ROWS_FOR_EVIDENCE = 8000, 2000, 2000
#: A number's error is measured against the spread of its draws, plus this share of its column's
#: usual error. That is at least a thousandth of a standard deviation.
_FLOOR_SHARE, _LEAST_ERROR = 0.15, 1e-3
#: Puts a number's surprise on about the scale of a category's.
NUMBER_FACTOR = 3.0
#: A category's known share counts as this many more draws.
PRIOR_DRAWS = 2.0
#: A category that is rare anyway is less of a surprise for its row, by this power of its share.
RARITY_DISCOUNT = 0.3
_KNOTS, _LEAST_TAIL_SCALE = 24, 0.3
_MOST_SOURCES = 3
#: One known cell in twenty has this much. Less is not worth stating as the reason for a flag.
CLEAR_EVIDENCE = 3.0
#: So many cells of a row are tried, if they have this share of the highest evidence.
_REPAIRS, _WORTH_A_REPAIR = 5, 0.3


@dataclass(eq=False)
class RelationModel(Stateful):
    features: RelationFeatures
    forests: RegressionForests
    floors: Array = fitted()
    #: Of each number.
    gap_shares: Array = fitted()
    #: From each target's surprise to minus the log of the share of known cells that reach it.
    curves: Curves = fitted()
    #: For each target, the columns that tell most about it.
    sources: list[list[int]] = fitted()
    lookups: list[Lookup] = fitted(older=[])

    @classmethod
    def fit(
        cls, cells: Array, is_category: Array, columns: Array, trees: int, seed: int
    ) -> "RelationModel":
        """`columns` are those to predict. Each must vary."""
        random = np.random.default_rng(seed)
        relation_features = RelationFeatures.fit(cells, is_category, columns)
        sample = cells[random.choice(len(cells), min(len(cells), _ROWS), replace=False)]
        features, targets, shares = relation_features.apply(sample)
        owners, numbers = relation_features.owners, len(relation_features.numbers)
        size = min(-(-len(targets) // 2), _ROWS_FOR_A_TREE)
        # In pairs that share no row, so that every row has trees that did not see it.
        orders = [random.permutation(len(targets)) for _ in range(-(-trees // 2))]
        bags = [half for order in orders for half in (order[:size], order[-size:])][:trees]
        is_used = predictors(cells, is_category, relation_features.columns)[:, owners]
        wanted = [
            Target(np.ascontiguousarray(values), place >= numbers, np.flatnonzero(is_used[place]))
            for place, values in enumerate(targets.T)
        ]
        forests, gains = RegressionForests.fit(features, wanted, bags, seed)
        model = cls(relation_features, forests)

        is_out = np.ones((len(targets), trees), bool)
        is_out[np.array(bags), np.arange(trees)[:, None]] = False
        rows = slice(_ROWS_FOR_EVIDENCE)
        summary = forests.summarise(features[rows], targets[rows], is_out[rows])
        errors = _usual(np.abs(targets[rows] - summary.mean)[:, :numbers])
        model.floors = _FLOOR_SHARE * (errors + _LEAST_ERROR)
        model.gap_shares = (np.isnan(targets[:, :numbers]).sum(axis=0) + 0.5) / (len(targets) + 1)
        # Out of the bag, a row does not count towards its own category's share either.
        others = shares[rows] - 1 / len(cells)
        surprise = model._surprise(summary, targets[rows], others)
        model.curves = Curves.of([_evidence_curve(column) for column in surprise.T])
        model.sources = model._sources(gains, summary, targets[rows], errors, shares[rows])
        model.lookups = find_lookups(cells, relation_features.columns)
        for lookup in model.lookups:
            model.sources[lookup.place] = [lookup.key]
        return model

    def evidence(self, cells: Array) -> Array:
        """(rows, targets)"""
        features, targets, shares = self.features.apply(cells)
        summary = self.forests.summarise(features, targets)
        evidence = self.curves.apply(self._surprise(summary, targets, shares))
        return with_lookups(evidence, cells, self.lookups, self.features.columns)

    def suspects(self, cells: Array) -> tuple[Array, Array]:
        """For each row, the column most to blame, and the evidence against its cell.

        One wrong term makes every term of a sum look wrong. So each of the likeliest few gets its
        expected value in turn, and the one whose repair leaves the least evidence is blamed.
        """
        evidence = self.evidence(cells)
        places = np.argsort(-evidence, axis=1, kind="stable")[:, :_REPAIRS]
        own = np.take_along_axis(evidence, places, axis=1)
        rows, ranks = np.nonzero(own >= _WORTH_A_REPAIR * own[:, :1])
        repaired, columns = cells[rows].astype(np.float64), self.features.columns[places]
        tried = columns[rows, ranks]
        repaired[np.arange(len(rows)), tried] = self.expected(repaired, tried)
        left = np.full(own.shape, np.inf)
        left[rows, ranks] = np.linalg.norm(self.evidence(repaired), axis=1)
        best = np.arange(len(cells)), left.argmin(axis=1)
        return columns[best], own[best]

    def sources_of(self, column: int) -> list[int]:
        """The columns that tell most about this one, if any do."""
        return self.sources[self.features.columns.tolist().index(column)]

    def expected(self, cells: Array, columns: Array) -> Array:
        """For each row, the likeliest cell in that column. NaN for a gap, and for a column that is
        not predicted."""
        is_place = columns[:, None] == self.features.columns
        places = is_place.argmax(axis=1)
        draws = self.forests.sample(self.features.apply(cells)[0], places)
        draws.sort(axis=1)
        found = np.empty(len(cells))
        is_number = places < len(self.features.numbers)
        filled = np.sum(~np.isnan(draws[is_number]), axis=1)
        middles = np.where(2 * filled < draws.shape[1], -1, filled // 2)  # gaps are sorted last
        medians = draws[np.flatnonzero(is_number), middles]
        found[is_number] = self.features.number_for(cells[is_number], places[is_number], medians)
        found[~is_number] = [np.bincount(codes).argmax() for codes in draws[~is_number].astype(int)]
        for lookup in self.lookups:
            rows = np.flatnonzero(places == lookup.place)
            is_known, values = lookup.read(cells[rows])
            found[rows[is_known]] = np.where(values > EMPTY, values, np.nan)[is_known]
        return np.where(is_place.any(axis=1), found, np.nan)

    def _surprise(self, summary: DrawSummary, targets: Array, shares: Array) -> Array:
        count = len(self.floors)
        is_gap, filled = np.isnan(targets[:, :count]), summary.filled[:, :count]
        # That a number is there at all, or is not, is judged as a category is.
        alike = np.where(is_gap, summary.draws[:, :count] - filled, filled)
        alike = np.concatenate([alike, summary.matches[:, count:]], axis=1)
        shares = np.hstack([np.where(is_gap, self.gap_shares, 1 - self.gap_shares), shares])
        chance = (alike + PRIOR_DRAWS * shares) / (summary.draws + PRIOR_DRAWS)
        surprise: Array = RARITY_DISCOUNT * np.log(shares) - np.log(chance)
        errors = np.where(is_gap, 0, np.abs(targets[:, :count] - summary.mean[:, :count]))
        surprise[:, :count] += NUMBER_FACTOR * np.log1p(
            errors / (summary.spread[:, :count] + self.floors)
        )
        return surprise

    def _sources(
        self, gains: Array, summary: DrawSummary, targets: Array, errors: Array, shares: Array
    ) -> list[list[int]]:
        """Each column's part in a prediction, as a share of the target's variance."""
        features, count = self.features, len(errors)
        hits = summary.matches[:, count:] / np.maximum(summary.draws[:, count:], 1)
        by_chance = shares.mean(axis=0)
        before = _usual(np.abs(targets[:, :count] - _usual(targets[:, :count])))
        learnt = np.append(
            np.pi / 2 * (before**2 - errors**2),
            (hits.mean(axis=0) - by_chance) / (1.01 - by_chance),
        )
        parts = gains @ np.equal.outer(features.owners, np.arange(len(gains))) * learnt[:, None]
        parts[:count, :count] += features.slopes.T**2
        ranked = np.argsort(-parts, axis=1, kind="stable")[:, :_MOST_SOURCES]
        # A term of a sum matters however small it is. A split on noise does not.
        least = np.where(np.arange(len(parts)) < count, 0.03, 0.3) * parts.max(axis=1)
        return [
            features.columns[[p for p in places if row[p] >= max(enough, 0.02)]].tolist()
            for places, row, enough in zip(ranked, parts, least, strict=True)
        ]


def _usual(values: Array) -> Array:
    """Each column's mean, without its gaps."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum(np.sum(~np.isnan(values), axis=0), 1))


def _evidence_curve(surprise: Array) -> tuple[Array, Array]:
    """By rank up to the top 2%, and then along an exponential tail."""
    ordered = np.sort(surprise)
    count = len(ordered)
    top = min(count, max(3, count // 50))
    knots = ordered[count - np.geomspace(count, top, _KNOTS).round().astype(int)]
    evidence = -np.log((count - np.searchsorted(ordered, knots) + 1) / (count + 1))
    scale = max(np.mean(ordered[-top:] - knots[-1]), _LEAST_TAIL_SCALE)
    return np.append(knots, knots[-1] + 100), np.append(evidence, evidence[-1] + 100 / scale)
