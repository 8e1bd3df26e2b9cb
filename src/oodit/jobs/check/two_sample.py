"""Whether a batch differs from the known inputs by more than chance, and by enough to matter."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, logsumexp, xlogy

from oodit.core import Array
from oodit.model.profile.kernel_mean import KernelMean
from oodit.model.profile.variation import Variation, design_effects

#: Cohen's h, and his bound for a small effect: from 50% to 60%, from 5% to 10%, from 0% to 1%.
LEAST_EFFECT = 0.2
#: More inputs than this resolve only what is too small to matter.
_MOST_COUNTED = 5000


class Change(NamedTuple):
    effect: float
    #: Already multiplied by the number of things that were looked at, so it may exceed 1.
    p_value: float
    #: For a share: which of those that were looked at, and its size before and after.
    place: int = 0
    known: float = 0.0
    new: float = 0.0


def largest_rise(
    known: Array,
    new: Array,
    sizes: tuple[float, float],
    variation: Variation | None,
    log_looks: float,
) -> Change:
    """The share that has most surely risen, by Fisher's exact test and Bonferroni's correction.

    Args:
        known: The shares of the known inputs with each of several traits.
        new: The same for the batch.
        sizes: How many inputs each side has. They count for less as `variation` grows (Rao and
            Scott 1992).
        variation: Of stretches of the known inputs.
        log_looks: The logarithm of the factor for its p-value.
    """
    known, new = known.clip(0, 1), new.clip(0, 1)
    before, after = np.divide(sizes, design_effects(variation, *sizes))
    after = min(after, _MOST_COUNTED)
    effects = 2 * (np.arcsin(np.sqrt(new)) - np.arcsin(np.sqrt(known)))
    pooled = (before * known + after * new) / (before + after)
    evidence = before * _log_likelihood(known) + after * _log_likelihood(new)
    evidence -= (before + after) * _log_likelihood(pooled)
    is_candidate = effects >= min(LEAST_EFFECT, effects.max())
    place = int(np.where(is_candidate, evidence, -np.inf).argmax())
    log_p = _log_chance(known[place], before, new[place], after) if effects[place] > 0 else 0.0
    log_p += log_looks
    shares = float(known[place]), float(new[place])
    return Change(max(float(effects[place]), 0.0), math.exp(min(log_p, 50)), place, *shares)


def _log_likelihood(shares: Array) -> Array:
    shares = shares.clip(0, 1)
    return np.asarray(xlogy(shares, shares) + xlogy(1 - shares, 1 - shares))


def _log_chance(known: float, before: float, new: float, after: float) -> float:
    """Fisher's p-value is a beta-binomial tail (Altham 1969), which takes fractional counts."""
    count = math.floor(after + 1e-6)
    hits = np.arange(math.floor(new * count + 1e-6), count + 1)
    a, b = known * before + 1, (1 - known) * before
    ways = -math.log(count + 1) - betaln(hits + 1, count - hits + 1)
    return float(logsumexp(ways + betaln(hits + a, count - hits + b) - betaln(a, b)))


def latent_shift(known: KernelMean, sums: Array, count: int) -> Change:
    """The effect is the distance between the means, in standard deviations of the widest axis.

    By chance, the squared distance is about a weighted sum of chi-squares, whose tail Laurent and
    Massart (2000) bound. One more term allows for a few rare inputs that come together.
    """
    spectrum = known.eigenvalues
    squared = float(np.square(sums / count - known.mean).sum())
    chance = 1 / known.count + 1 / count
    before, after = design_effects(known.variation, known.count, count)
    # Ordinary variation may all lie along one axis.
    ordinary = spectrum.sum() * ((before - 1) / known.count + (after - 1) / count)
    surprise = np.geomspace(0.01, 700, 400)
    spread = np.sqrt(surprise * np.square(spectrum).sum())
    bounds = chance * (spectrum.sum() + 2 * spread + 2 * surprise * spectrum[0])
    bounds += ordinary * (1 + 2 * surprise) + np.square(surprise * chance)
    p_value = math.exp(-surprise[bounds < squared].max(initial=0))
    effect = math.sqrt(max(squared - chance * spectrum.sum(), 0) / max(spectrum[0], 1e-4))
    return Change(effect, p_value)


def replaced_share(known: KernelMean, change: Change) -> float:
    """The fewest inputs whose change could make that `latent_shift`. The kernel is never negative,
    so no two means lie over the root of 2 apart."""
    return min(change.effect * math.sqrt(max(known.eigenvalues[0], 1e-4) / 2), 1)
