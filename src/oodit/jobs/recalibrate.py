"""Recalibrating a model, unless the inputs were picked by their verdict.

A random sample has p-values on both sides of any threshold, however the data has drifted. A sample
that was picked has an edge there.
"""

import numpy as np

from oodit.core import Array, Calibrator, Source, inputs_needed, is_flagged
from oodit.errors import InputError, counted, warn
from oodit.fitting.recalibration import recalibrated
from oodit.jobs.update import can_be_updated, updated
from oodit.model.model import Model

_FEW_INPUTS = 100
#: Drift may put this many times as many p-values on one side of a threshold as on the other.
_STEEPEST, _CHANCE = 3, 0.001
#: Drift that leaves no input under the threshold leaves hardly any close above it.
_MOST_CLOSE = 2


def recalibrate(model: Model, source: Source, alpha: float) -> Model:
    new, old = recalibrated(model, source), model.calibrator
    scores, level = new.calibrator.scores, max(alpha, old.resolution)
    p_values = old.p_values(scores)
    flagged, count = int(is_flagged(p_values, level).sum()), len(scores)
    found = f"the model flags {flagged:,} of its {counted(count, 'input')}"
    refusal = f"{source.title} cannot calibrate: {found}"
    close = int(np.sum(p_values > old.resolution))
    if flagged == count and _are_false_alarms(count, close, old, level) and can_be_updated(model):
        warn(
            f"{source.title} is no random sample: {found}. So the calibration stays as it was, and "
            "they are learnt as false alarms, as by oodit update --known."
        )
        return updated(model, source, None, None, alpha)
    distinct = old.p_values(np.unique(scores))  # equal scores make edges of their own
    has_edge = any(_has_edge(distinct, old, each, 1) for each in (level, p_values.max()))
    if has_edge or (flagged == count and close > _MOST_CLOSE):
        raise InputError(
            f"{refusal}, which seem to have been picked for their high scores. Most unknown inputs "
            "would then pass. Pass a random sample of known inputs, or give false alarms to oodit "
            "update --known."
        )
    if not flagged and _has_edge(distinct, old, level, -1):
        raise InputError(
            f"{refusal}, so its false alarms seem to have been removed. Without them, about twice "
            "alpha would be flagged. Pass a random sample of known inputs."
        )
    if old.resolution <= alpha < 1 / (count + 1):
        raise InputError(
            f"{source.title} cannot calibrate: alpha = {alpha:g} takes at least "
            f"{inputs_needed(alpha):,} inputs, and it has {count:,}."
        )
    if 2 * flagged > count:
        warn(
            f"{source.title} is unlike the training data: {found}. The new threshold suits it, but "
            "the views do not, so a new fit on it would detect much more."
        )
    if count < min(_FEW_INPUTS, len(old)) and alpha >= new.calibrator.resolution:
        low, high = new.calibrator.summary(alpha)["false_alarm_range"]
        warn(
            f"Calibrating on only {counted(count, 'input')}, in place of {len(old):,}. At alpha = "
            f"{alpha:g}, the real false-alarm rate may be anywhere from {low:.1%} to {high:.1%}."
        )
    return new


def _are_false_alarms(count: int, close: int, calibrator: Calibrator, level: float) -> bool:
    """Whether no more flagged inputs lie beyond every calibration score than chance puts there."""
    from scipy.stats import binom

    share = min(_STEEPEST * calibrator.resolution / level, 1)
    return bool(2 * close > count and binom.sf(count - close - 1, count, share) > _CHANCE)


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
