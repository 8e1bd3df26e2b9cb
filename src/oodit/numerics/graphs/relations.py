"""Each cell's evidence against the rest of its row. It mirrors `numerics/relations`."""

from oodit.numerics.graphs.builder import DOUBLE, FLOAT, INT, Value, side_by_side
from oodit.numerics.graphs.curves import apply_curves
from oodit.numerics.graphs.forest import leaves_reached
from oodit.numerics.relations.features import EMBEDDING_WIDTH, FARTHEST, GAP
from oodit.numerics.relations.model import (
    NUMBER_FACTOR,
    PRIOR_DRAWS,
    RARITY_DISCOUNT,
    RelationModel,
)


def relation_evidence(model: RelationModel, cells: Value) -> Value:
    graph, table, forests = cells.graph, model.features, model.forests
    numbers, categories = len(table.numbers), len(table.categories)
    features = []
    if numbers:
        values = cells.op("Gather", table.numbers, axis=1)
        present = (values > table.limits[0]) & (values < table.limits[1])
        standard = present.where((values - table.centre) / table.scale, 0.0)
        standard = standard.clip(-FARTHEST, FARTHEST)
        features.append(present.where(standard, GAP))
    if categories:
        codes = cells.op("Gather", table.categories, axis=1)
        entries = (codes.cast(INT) + (1 + table.starts[:-1])).op("Min", table.starts[1:] - 1)
        embedded = graph.double(table.embedding).op("Gather", entries)
        features.append(embedded.op("Reshape", [0, categories * EMBEDDING_WIDTH]))

    leaves = leaves_reached(forests, side_by_side(features))
    count = len(forests.roots) // forests.targets * forests.draws.shape[1]
    draws = graph.op("Gather", forests.draws, leaves).op("Reshape", [0, forests.targets, count])
    draws = draws.cast(DOUBLE)
    surprise = []
    if numbers:
        drawn = draws.columns(0, numbers)
        is_gap = drawn.op("IsNaN")
        filled = is_gap.where(0.0, 1.0).reduce("Sum", 2)
        mean = is_gap.where(0.0, drawn).reduce("Sum", 2) / filled.clip(1)
        distances = is_gap.where(0.0, (drawn - mean.widened()).op("Abs"))
        spread = distances.reduce("Sum", 2) / filled.clip(1)
        targets = (standard - standard @ table.slopes).cast(FLOAT).cast(DOUBLE)
        ratio = present.where((targets - mean).op("Abs") / (spread + model.floors), 0.0)
        alike = present.where(filled, float(count) - filled)
        shares = present.where(1 - model.gap_shares, model.gap_shares)
        surprise.append(_of_kind(alike, shares, count) + (ratio + 1.0).op("Log") * NUMBER_FACTOR)
    if categories:
        drawn = draws.columns(numbers, forests.targets)
        matches = drawn.op("Equal", codes.widened()).cast(DOUBLE).reduce("Sum", 2)
        surprise.append(_of_kind(matches, graph.op("Gather", table.shares, entries), count))
    return apply_curves(model.curves, side_by_side(surprise))


def _of_kind(alike: Value, shares: Value, draws: int) -> Value:
    chance = (alike + shares * PRIOR_DRAWS) / (draws + PRIOR_DRAWS)
    return shares.op("Log") * RARITY_DISCOUNT - chance.op("Log")
