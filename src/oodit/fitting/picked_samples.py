"""Whether calibration inputs were picked by their verdict.

A random sample has p-values on both sides of any threshold, however the data has drifted. A sample
that was picked has an edge there.
"""

import numpy as np

from oodit.core import Array, Calibrator, is_flagged
from oodit.errors import InputError, counted

#: Drift may put this many times as many p-values on one side of a threshold as on the other.
_STEEPEST, _CHANCE = 3, 0.001
#: Where nearly all inputs are flagged, a new fit is due anyway, so a refusal needs less proof.
_CHANCE_IF_FLAGGED = 0.02


def are_false_alarms(scores: Array, old: Calibrator, alpha: float) -> bool:
    """Whether nearly all are flagged, and lie no farther out than those that chance flags."""
    from scipy.stats import binom

    p_values, level = old.p_values(scores), max(alpha, old.resolution)
    beyond = is_flagged(p_values, old.resolution).sum()
    chance = binom.sf(beyond - 1, len(scores), min(_STEEPEST * old.resolution / level, 1))
    is_near = 2 * beyond < len(scores) and chance > _CHANCE
    return bool(is_near and is_flagged(p_values, level).mean() > 0.95)


def check_not_picked(scores: Array, old: Calibrator, alpha: float, title: str) -> None:
    """`old` is a calibration of the same views."""
    from scipy.stats import binom

    level = max(alpha, old.resolution)
    flagged = int(is_flagged(old.p_values(scores), level).sum())
    size = counted(len(scores), "input")
    found = f"{title} cannot calibrate: the model flags {flagged:,} of its {size}"
    p_values = old.p_values(np.unique(scores))  # equal scores make edges of their own
    passed = int(np.sum(p_values > level))
    close = np.sum(p_values > max(level / 2, old.resolution)) - passed
    is_cut = binom.cdf(passed, passed + close, 1 / _STEEPEST) < _CHANCE_IF_FLAGGED
    if is_cut or any(_has_edge(p_values, old, each, 1) for each in (level, p_values.max())):
        raise InputError(
            f"{found}, which seem to have been picked for their high scores. Most unknown inputs "
            "would then pass. Pass a random sample of known inputs, or give false alarms to oodit "
            "update --known."
        )
    if not flagged and _has_edge(p_values, old, level, -1):
        raise InputError(
            f"{found}, so its false alarms seem to have been removed, or learnt by an update. "
            "About twice alpha would be flagged. Pass a fresh random sample of known inputs."
        )


def _has_edge(p_values: Array, calibrator: Calibrator, level: float, side: int) -> bool:
    """Whether far more lie just below `level` than just above it, or for -1 the other way."""
    from scipy.stats import betabinom

    size = len(calibrator) + 1
    rank = round(calibrator.chance(level) * size)
    width = rank // 2 if side > 0 else rank
    if not width or rank + width > size:
        return False
    bins = np.searchsorted([rank - width, rank, rank + width], np.ceil(p_values * size - 1e-6))
    many, few = (int(np.sum(bins == place)) for place in (1, 2)[::side])
    # The calibration scores that bound the two bins are random too.
    return bool(many and betabinom.cdf(few, many + few, width, _STEEPEST * width) < _CHANCE)
