"""How well scores part unknown inputs from known ones. Higher scores mean unknown."""

import numpy as np

from oodit.arrays import Array
from oodit.numerics.ranking import auroc, placements


def auroc_interval(known: Array, unknown: Array) -> tuple[float, float]:
    """A 95% interval: DeLong's variance, on the logit scale so that it stays within 0 to 1."""
    sides = placements(unknown, known), placements(known, unknown)
    area = float(sides[0].mean())
    if area in (0, 1):
        # No overlap shows no variance. By the rule of three, this much could have been missed.
        missed = min(1.0, 3 / min(len(known), len(unknown)))
        return (1 - missed, 1.0) if area else (0.0, missed)
    deviation = np.sqrt(sum(side.var() / max(len(side) - 1, 1) for side in sides))
    logits = np.log(area / (1 - area)) + np.array([-1.96, 1.96]) * deviation / (area * (1 - area))
    low, high = 1 / (1 + np.exp(-logits))
    return float(low), float(high)


def fpr_at_95(negatives: Array, positives: Array) -> float:
    """The share of negatives that pass the highest threshold that 95% of positives pass."""
    threshold = np.sort(positives)[len(positives) // 20]
    return float(np.mean(negatives >= threshold))


def average_precision(negatives: Array, positives: Array) -> float:
    hits = len(positives) - np.searchsorted(np.sort(positives), positives)
    false = len(negatives) - np.searchsorted(np.sort(negatives), positives)
    return float(np.mean(hits / (hits + false)))


def detection_metrics(known: Array, unknown: Array) -> dict[str, float]:
    """Papers disagree on which side is positive for FPR95 and AUPR, so each name says it."""
    return {
        "auroc": auroc(known, unknown),
        "fpr95_unknown_positive": fpr_at_95(known, unknown),
        "fpr95_known_positive": fpr_at_95(-unknown, -known),
        "aupr_unknown_positive": average_precision(known, unknown),
        "aupr_known_positive": average_precision(-unknown, -known),
    }
