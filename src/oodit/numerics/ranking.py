"""Comparing two sets of scores by their ranks."""

import numpy as np

from oodit.core import Array


def placements(scores: Array, among: Array) -> Array:
    """For each score, the share of `among` below it, with ties counting half."""
    ordered = np.sort(among)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return np.asarray(below / (2 * len(ordered)))


def auroc(known: Array, unknown: Array) -> float:
    """The chance that an unknown input outscores a known one."""
    return float(placements(unknown, known).mean())
