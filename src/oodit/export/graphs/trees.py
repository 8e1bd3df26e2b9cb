"""Forests, and the relations between columns that they model."""

import numpy as np

from oodit.export.graphs.builder import DOUBLE, FLOAT, INT, Value, side_by_side
from oodit.numerics.curves import Curves
from oodit.numerics.forest.trees import Splits, Trees
from oodit.numerics.relations.features import EMBEDDING_WIDTH, FARTHEST, GAP
from oodit.numerics.relations.model import (
    NUMBER_FACTOR,
    PRIOR_DRAWS,
    RARITY_DISCOUNT,
    RelationModel,
)


def leaves_reached(trees: Splits, latent: Value) -> Value:
    """(inputs, trees)"""
    graph, inner = latent.graph, trees.child >= 0
    # A leaf leads to itself, so that rows that arrive early can wait for the others.
    following = graph.constant(np.where(inner, trees.child, np.arange(len(inner))).astype(np.int32))
    threshold = graph.constant(np.where(inner, trees.threshold, np.float32(np.inf)))
    feature, values = graph.constant(trees.feature), latent.cast(FLOAT)
    at = graph.constant(trees.roots[None]).op("Expand", latent.columns(0, 1).op("Shape"))
    level = trees.roots[inner[trees.roots]]
    while len(level):
        tested = values.op("GatherElements", feature.op("Gather", at), axis=1)
        at = following.op("Gather", at) + (tested > threshold.op("Gather", at)).op("CastLike", at)
        children = np.concatenate([trees.child[level], trees.child[level] + 1])
        level = children[inner[children]]
    return graph.op("Gather", np.where(inner, 0, ~trees.child), at).cast(INT)


def forest_measures(trees: Trees, latent: Value) -> dict[str, Value]:
    """The epistemic uncertainty, by `entropy` and by `variance`."""
    graph, leaves = latent.graph, leaves_reached(trees, latent)
    _, share, moments = trees.mixed_leaves
    mixed = np.zeros((len(trees.leaf_size), trees.classes))
    mixed[np.repeat(np.arange(len(mixed)), trees.leaf_size), trees.leaf_class] = share
    mean = graph.op("Gather", np.vstack([np.eye(trees.classes), mixed]), leaves).reduce("Mean", 1)
    entropy, impurity = (
        graph.op("Gather", np.append(np.zeros(trees.classes), moment), leaves).reduce("Mean")
        for moment in moments.T
    )
    total = 0.0 - (mean * mean.clip(1e-300).op("Log")).reduce("Sum")
    variance = 1.0 - impurity - mean.reduce("SumSquare")
    return {"entropy": (total - entropy).clip(0), "variance": variance.clip(0).cast(DOUBLE)}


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


def apply_curves(curves: Curves, values: Value) -> Value:
    """Mirrors `Curves.apply`, for values without NaN."""
    graph, first, last = values.graph, curves.starts[:-1], curves.starts[1:] - 1
    knots, heights = graph.constant(curves.knots), graph.double(curves.heights)
    values = values.op("Max", curves.knots[first]).op("Min", curves.knots[last])
    low = values.zeros(INT) + first
    for power in reversed(range(int(np.max(last - first)).bit_length())):
        tried = (low + 2**power).op("Min", last)
        low = (knots.op("Gather", tried) > values).where(low, tried)
    high = (low + 1).op("Min", last)
    start, bottom = knots.op("Gather", low), heights.op("Gather", low)
    share = (values - start) / (knots.op("Gather", high) - start).clip(1e-300)
    return bottom + share * (heights.op("Gather", high) - bottom)
