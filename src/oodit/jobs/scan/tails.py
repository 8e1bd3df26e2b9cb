"""Evidence without a clean reference.

The highest scores may be those of the very outliers that are sought, so their ranks say little.
The tail is instead measured below them, and carried on from there.
"""

import numpy as np

from oodit.core import Array, fdr_cutoff, is_flagged

#: The tail is measured over this many times the share that may be outliers.
_SPAN = 4
#: Outliers are counted at this false discovery rate, so that no p-value depends on alpha.
_COUNTING_RATE = 0.05
_MOST_EVIDENCE = 690


def p_values(scores: Array, is_usual: Array, doubtful: float, most: float) -> Array:
    """Outliers stretch the tail, and so hide each other. It is measured again without those that
    stand out, up to the share `most`, until no more do. If none does, nothing changes."""
    found = 0.0
    while True:
        fused = evidence(scores, scores[is_usual], doubtful, 0, found)
        shares = np.exp(-np.minimum(fused, _MOST_EVIDENCE))
        cutoff = fdr_cutoff(*np.unique(shares, return_counts=True), _COUNTING_RATE)
        more = min((1 - _COUNTING_RATE) * is_flagged(shares[is_usual], cutoff).mean(), most)
        if more <= found:
            return np.asarray(shares)
        found = more


def evidence(scores: Array, usual: Array, doubtful: float, shape: float, found: float = 0) -> Array:
    """Minus the logarithm of the share of sound inputs that score as high.

    Up to the share `doubtful` of the `usual` scores may be those of outliers. The tail is a
    generalised Pareto distribution of that `shape` (Pickands 1975), where 0 is an exponential one.
    It ends where the highest sound score is expected. From there the evidence rises in a straight
    line, so that a view which is certain outweighs several which merely rank an input first.

    The highest share `found` are known to be outliers, and so do not push the quantiles up.
    """
    ordered, count = np.sort(usual), len(usual)
    as_high = count - np.searchsorted(ordered, scores - 1e-6 * np.abs(scores))
    by_rank = -np.log(np.maximum(as_high, 1) / count)
    lower = min(_SPAN * doubtful, (1 + doubtful) / 2)
    start, end = np.quantile(ordered, (1 - found) * (1 - np.array([lower, doubtful])))
    factor = lower / doubtful
    scale = (end - start) * (shape / (1 - factor**-shape) if shape else 1 / np.log(factor))
    if scale <= 1e-6 * abs(end):  # most scores tie, so only their ranks can speak
        return np.asarray(by_rank)
    excess = np.maximum(scores - end, 0) / scale
    beyond = excess
    if shape:
        last = np.expm1(shape * np.log(max(doubtful * count, 1))) / shape
        beyond = np.log1p(shape * excess.clip(max=last)) / shape + (excess - last).clip(0)
    return np.asarray(np.where(excess > 0, np.maximum(beyond - np.log(doubtful), by_rank), by_rank))
