"""Recalibrating a model, unless the inputs were picked by their verdict.

A random sample has p-values on both sides of any threshold, however the data has drifted. A sample
that was picked has an edge there.
"""

import numpy as np

from oodit.core import Array, Calibrator, Source, is_flagged
from oodit.errors import InputError, counted, warn
from oodit.fitting.recalibration import recalibrated
from oodit.jobs.update import can_be_updated, updated
from oodit.model.model import Model

_FEW_INPUTS = 100
_NEARLY_ALL = 0.95
#: Drift may put this many times as many p-values on one side of a threshold as on the other.
_STEEPEST, _CHANCE = 3, 0.001


def recalibrate(model: Model, source: Source, alpha: float) -> Model:
    new, old = recalibrated(model, source), model.calibrator
    scores, level = new.calibrator.scores, max(alpha, old.resolution)
    p_values = old.p_values(scores)
    flagged, count = int(is_flagged(p_values, level).sum()), len(p_values)
    found = f"the model flags {flagged:,} of the {counted(count, 'input')} in {source.title}"
    if flagged >= _NEARLY_ALL * count:
        if _are_false_alarms(p_values, old, level) and can_be_updated(model):
            warn(
                f"The calibration stays as it was, since {found}, and only a random sample can "
                "calibrate. They are learnt as false alarms, as by oodit update --known."
            )
            return updated(model, source, None, None, alpha)
        raise InputError(
            f"Cannot recalibrate, since {found}. A threshold above those would let most unknown "
            "inputs pass. If they are false alarms that you picked out, give them to oodit update "
            "--known. If the data has changed that much, fit again on it."
        )
    p_values = old.p_values(np.unique(scores))  # equal scores make edges of their own
    if _has_edge(p_values, level, 1) or _has_edge(p_values, p_values.max(), 1):
        raise InputError(
            f"Cannot recalibrate: {found}, which seem to have been picked for their high scores. "
            "Pass a random sample of known inputs, or give false alarms to oodit update --known."
        )
    if not flagged and _has_edge(p_values, level, -1):
        raise InputError(
            f"Cannot recalibrate: {found}, so its false alarms seem to have been removed. Without "
            "them, about twice alpha would be flagged. Pass a random sample of known inputs."
        )
    if count < min(_FEW_INPUTS, len(old)) and alpha >= new.calibrator.resolution:
        low, high = new.calibrator.summary(alpha)["false_alarm_range"]
        warn(
            f"Calibrating on only {counted(count, 'input')}, in place of {len(old):,}. At alpha = "
            f"{alpha:g}, the real false-alarm rate may be anywhere from {low:.1%} to {high:.1%}."
        )
    return new


def _are_false_alarms(p_values: Array, calibrator: Calibrator, level: float) -> bool:
    """Whether flagged inputs lie no farther out than those that chance flags."""
    from scipy.stats import binom

    share = 3 * calibrator.resolution / level
    beyond = is_flagged(p_values, calibrator.resolution).sum()
    is_near = 2 * beyond < len(p_values)
    return bool(is_near and binom.sf(beyond - 1, len(p_values), min(share, 1)) > _CHANCE)


def _has_edge(p_values: Array, level: float, side: int) -> bool:
    """Whether far more lie just below `level` than just above it, or for -1 the other way."""
    from scipy.stats import binom

    width = level / 2 if side > 0 else level
    if level + width > 1:
        return False
    bins = np.searchsorted([level - width, level, level + width], p_values)
    many, few = (int(np.sum(bins == place)) for place in (1, 2)[::side])
    return bool(binom.cdf(few, many + few, 1 / (1 + _STEEPEST)) < _CHANCE)
