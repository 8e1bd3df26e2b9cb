"""Putting a new score on the scale of a model's own, by the share of known inputs above it."""

import numpy as np

from oodit.core import Array, Calibrator
from oodit.model.fusion import EvidenceCurve

_KNOTS = 64


def _tail_scale(rising: Array) -> float:
    """Of an exponential tail through the highest fifth, which one wild score must not flatten."""
    excess = rising[-max(len(rising) // 5, 6) :]
    excess = excess[1:] - excess[0]
    if not excess.any():
        return float(1e-3 * abs(rising[-1]) + 1e-6)
    return float(excess.clip(max=20 * np.median(excess[excess > 0])).mean())


def score_at(calibration: Calibrator, p_values: Array) -> Array:
    """The score that this share of known inputs exceed."""
    count, scores = len(calibration), calibration.scores
    ranks = p_values * (count + 1)
    beyond = _tail_scale(scores) * np.log(np.maximum(1 / ranks, 1))
    return np.asarray(np.interp(ranks, np.arange(1, count + 1), scores[::-1]) + beyond)


def matching_curve(held_out: Array, calibration: Calibrator, share: float = 1.0) -> EvidenceCurve:
    """After it, any threshold flags `share` times as many of these as of the calibration's."""
    rising, count = np.sort(held_out), len(held_out)
    knots = np.unique(rising[count - np.geomspace(1, count, _KNOTS).round().astype(int)])
    p_values = (count - np.searchsorted(rising, knots)) / (count + 1)
    slope = _tail_scale(calibration.scores) / _tail_scale(rising)
    return EvidenceCurve(knots, score_at(calibration, p_values / share), slope)


def widened(calibration: Calibrator, share: float) -> Array:
    """Its scores, for the higher of its own score and one that was matched with that share. Their
    flags can at most add up, so each threshold moves to where the old one flags that much less."""
    p_values = np.arange(len(calibration), 0, -1) / (len(calibration) + 1) / (1 + share)
    return score_at(calibration, p_values)
