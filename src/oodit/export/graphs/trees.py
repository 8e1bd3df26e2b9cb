"""Forests, and the relations between columns that they model."""

import numpy as np

from oodit.core import Array
from oodit.export.graphs.value import Traced
from oodit.numerics.curves import Curves
from oodit.numerics.forest.trees import Splits, Trees
from oodit.numerics.formulas import looked_up
from oodit.numerics.relations.features import FARTHEST, GAP
from oodit.numerics.relations.lookups import with_lookups
from oodit.numerics.relations.model import (
    NUMBER_FACTOR,
    PRIOR_DRAWS,
    RARITY_DISCOUNT,
    RelationModel,
)


def leaves_reached(trees: Splits, latent: Traced) -> Traced:
    """(inputs, trees)"""
    graph, inner = latent.graph, trees.child >= 0
    # A leaf leads to itself, so that rows that arrive early can wait for the others. The walks
    # are flat, as in `Value.at`.
    following = np.where(inner, trees.child, np.arange(len(inner))).astype(np.int32)
    threshold = np.where(inner, trees.threshold, np.float32(np.inf))
    tables = [graph.value(each) for each in (trees.feature, threshold, following)]
    values = latent.astype(np.float32)
    at = graph.op("Expand", trees.roots[None], latent[:, :1].op("Shape"))
    shape, at = at.op("Shape"), at.op("Reshape", [-1])
    level = trees.roots[inner[trees.roots]]
    while len(level):
        feature, limit, left = (table.op("GatherElements", at) for table in tables)
        tested = values.op("GatherElements", feature.op("Reshape", shape, allowzero=1), axis=1)
        at = left + (tested.op("Reshape", [-1]) > limit).astype(np.int32)
        children = np.concatenate([trees.child[level], trees.child[level] + 1])
        level = children[inner[children]]
    return looked_up(at.op("Reshape", shape, allowzero=1), np.where(inner, 0, ~trees.child))


def forest_measures(trees: Trees, latent: Traced) -> dict[str, Traced]:
    """The epistemic uncertainty, by `entropy` and by `variance`."""
    leaves, (_, share, moments) = leaves_reached(trees, latent), trees.mixed_leaves
    mixed = np.zeros((len(trees.leaf_size), trees.classes))
    mixed[np.repeat(np.arange(len(mixed)), trees.leaf_size), trees.leaf_class] = share
    mean = looked_up(leaves, np.vstack([np.eye(trees.classes), mixed])).mean(1)
    entropy, impurity = (
        looked_up(leaves, np.append(np.zeros(trees.classes), each)).mean(1) for each in moments.T
    )
    total = -(mean * np.log(mean.clip(1e-300))).sum(1)
    variance = 1 - impurity - np.square(mean).sum(1)
    return {"entropy": (total - entropy).clip(0), "variance": variance.clip(0)}


def relation_evidence(model: RelationModel, cells: Traced) -> Traced:
    table, forests = model.features, model.forests
    numbers, categories = len(table.numbers), len(table.categories)
    features = []
    if numbers:
        values = cells.op("Gather", table.numbers, axis=1)
        present = (values > table.limits[0]) & (values < table.limits[1])
        standard = np.where(present, (values - table.centre) / table.scale, 0.0)
        standard = standard.clip(-FARTHEST, FARTHEST)
        features.append(np.where(present, standard, GAP))
    if categories:
        codes = cells.op("Gather", table.categories, axis=1)
        entries = np.minimum(codes.astype(np.int64) + (1 + table.starts[:-1]), table.starts[1:] - 1)
        features.append(looked_up(entries, table.embedding))

    leaves = leaves_reached(forests, np.column_stack(features))
    count = len(forests.roots) // forests.targets * forests.draws.shape[1]
    trees = count // forests.draws.shape[1]

    def drawn(table: Array, first: int, stop: int) -> Traced:
        """(inputs, targets, draws), in float32."""
        found = cells.graph.op("Gather", table, leaves[:, first * trees : stop * trees])
        return found.op("Reshape", [0, stop - first, count])

    surprise = []
    if numbers:
        is_filled = ~np.isnan(forests.draws)
        draws, filled, used = drawn(np.nan_to_num(forests.draws), 0, numbers), float(count), None
        if not is_filled.all():
            used = drawn(is_filled.astype(np.float32), 0, numbers)
            filled = used.sum(2).astype(float)
        mean = draws.sum(2).astype(float) / np.maximum(filled, 1.0)
        distances = abs(draws - mean.astype(np.float32).op("Unsqueeze", [2]))
        distances = distances if used is None else distances * used
        spread = distances.sum(2).astype(float) / np.maximum(filled, 1.0)
        targets = (standard - standard @ table.slopes).astype(np.float32).astype(float)
        ratio = np.where(present, abs(targets - mean) / (spread + model.floors), 0.0)
        alike = np.where(present, filled, count - filled)
        shares = np.where(present, 1 - model.gap_shares, model.gap_shares)
        surprise.append(_of_kind(alike, shares, count) + np.log1p(ratio) * NUMBER_FACTOR)
    if categories:
        draws = drawn(forests.draws, numbers, forests.targets)
        matches = np.count_nonzero(draws == codes.astype(np.float32).op("Unsqueeze", [2]), axis=2)
        surprise.append(_of_kind(matches, looked_up(entries, table.shares), count))
    evidence = apply_curves(model.curves, np.column_stack(surprise))
    return with_lookups(evidence, cells, model.lookups, table.columns)


def _of_kind(alike: Traced, shares: Traced, draws: int) -> Traced:
    chance = (alike + shares * PRIOR_DRAWS) / (draws + PRIOR_DRAWS)
    return np.log(shares) * RARITY_DISCOUNT - np.log(chance)


def apply_curves(curves: Curves, values: Traced) -> Traced:
    """Mirrors `Curves.apply`, for values without NaN."""
    first, last = curves.starts[:-1], curves.starts[1:] - 1
    knots, heights = map(values.graph.number, (curves.knots, curves.heights))
    values = values.clip(curves.knots[first], curves.knots[last])
    low = values.zeros(np.int64) + first
    # Every search takes as many steps. A short curve's last ones move by 0.
    count = last - first
    while count.max() > 1:
        half = count // 2
        low += (knots.at(low + half) <= values).astype(np.int64) * half
        count = count - half
    high = np.minimum(low + np.int64(1), last)
    start, bottom = knots.at(low), heights.at(low)
    share = (values - start) / (knots.at(high) - start).clip(1e-300)
    return bottom + share * (heights.at(high) - bottom)
