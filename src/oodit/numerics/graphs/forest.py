"""A forest in plain tensor operations: every tree takes one step at a time."""

import numpy as np

from oodit.numerics.forest.trees import Splits, Trees
from oodit.numerics.graphs.builder import DOUBLE, FLOAT, INT, Value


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
