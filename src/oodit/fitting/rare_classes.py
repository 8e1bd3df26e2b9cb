"""Keeping a rare class from being mostly false alarms.

A class with few inputs is sparse, so all its members lie far from their neighbours. Where held-out
inputs show that, the score of any input that is nearest to that class is lowered by an offset.
Offsets are fixed before the calibration inputs are scored, so the overall guarantee stands.
"""

from typing import Any

import numpy as np

from oodit.core import Array, Calibrator
from oodit.errors import warn
from oodit.numerics.sampling import sample_of

#: A class is rare below this share of the inputs, and below half of an equal share.
_RARE_SHARE = 0.1
_FEWEST_HELD_OUT, _ENOUGH_HELD_OUT = 3, 20
#: An offset makes this quantile of a class's scores that of the common classes.
_MATCHED_QUANTILE = 0.9
#: The levels of significance. A needless offset is a small one, but a needless warning misleads.
_FOR_AN_OFFSET, _FOR_A_WARNING = 0.1, 0.001
_MOSTLY_FLAGGED = 0.25


def rare_classes(labels: Array) -> Array:
    counts = np.bincount(labels)
    most = min(_RARE_SHARE, 0.5 / np.count_nonzero(counts)) * len(labels)
    return np.flatnonzero((counts > 0) & (counts <= most))


def rows_to_spare(labels: Array, tuning: Array, training: Array, seed: int) -> Array:
    """Training rows to hold out too, so that each rare class has enough for its offset."""
    spared = [training[:0]]
    for label in rare_classes(labels):
        members, held = training[labels[training] == label], np.sum(labels[tuning] == label)
        wanted = min(_ENOUGH_HELD_OUT, (held + len(members)) * 2 // 5)
        if wanted >= _FEWEST_HELD_OUT:
            spared.append(sample_of(members, max(0, wanted - held), seed))
    return np.concatenate(spared)


def _chance_of(count: Any, among: Any, rate: float) -> Any:
    """Of at least that many."""
    from scipy.special import bdtrc

    return bdtrc(count - 1, among, rate)


def fit_offsets(scores: Array, nearest: Array, labels: Array) -> Array | None:
    """One for each class, or None if no class needs one.

    Args:
        scores: The fused scores of held-out inputs.
        nearest: The class that each of those is nearest to.
        labels: Of all the training inputs.
    """
    rare = rare_classes(labels)
    common = scores[~np.isin(nearest, rare)]
    if not len(common):
        return None
    usual = np.quantile(common, _MATCHED_QUANTILE)
    offsets = np.zeros(labels.max() + 1)
    for label in np.intersect1d(rare, nearest):
        own = scores[nearest == label]
        is_high = _chance_of(np.sum(own > usual), len(own), 1 - _MATCHED_QUANTILE) < _FOR_AN_OFFSET
        if len(own) >= _FEWEST_HELD_OUT and is_high:
            offsets[label] = np.quantile(own, _MATCHED_QUANTILE) - usual
    return offsets.clip(0) if offsets.max() > 0 else None


def warn_of_flagged_classes(calibration: Calibrator, names: list[Any], alpha: float) -> None:
    flagged, held = calibration.flagged_by_class(alpha, len(names))
    is_high = (_chance_of(flagged, held, alpha) < _FOR_A_WARNING / max(1, len(names) / 10)) & (
        flagged > max(_MOSTLY_FLAGGED, 2 * alpha) * held
    )
    worst = sorted(np.flatnonzero(is_high), key=lambda label: -flagged[label] / held[label])
    if worst:
        shown = ", ".join(f"{names[c]!r} ({flagged[c]:,} of {held[c]:,})" for c in worst[:5])
        warn(
            f"Held-out inputs of some classes are often flagged: {shown}. The false-alarm rate "
            "holds over all the classes together, not for each. More inputs of these would help."
        )
