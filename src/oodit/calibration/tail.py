"""P-values for scores that lie beyond the held-out ones, where ranks have nothing more to say."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.core import Array, Stateful

#: Ten for each power of ten, among them the alphas that people choose: 0.01, 0.0079, ... 0.005.
LEVELS = np.array([float(f"{10 ** (-step / 10):.2g}") for step in range(60, 0, -1)])
#: A score is wild if it is this many times as far out as the next. More than a few are a kind.
_WILD_GAP, _MOST_WILD = 2.5, 3
_FEWEST_SCORES, _FEWEST_TAME = 5, 20


@dataclass(eq=False)
class Tail(Stateful):
    """Beyond the highest tame score, the share of known inputs is taken to halve as the distance
    from the low scores doubles. Real tables have tails that heavy: see docs/benchmarks.md."""

    #: How many held-out scores lie so far beyond the others that they would hide any unknown input.
    wild: int
    #: A score above each bound gets its level. The levels rise, and the bounds fall.
    levels: Array
    bounds: Array

    @classmethod
    def fit(cls, rising: Array, tolerance: float) -> Self | None:
        """None if the scores are too few to show how they spread."""
        count = len(rising)
        if count < _FEWEST_SCORES:
            return None
        reach = rising[::-1] - np.quantile(rising, 0.1)
        is_spread = reach > 100 * tolerance
        candidates = range(1, min(_MOST_WILD, count - _FEWEST_TAME) + 1)
        gaps = [at for at in candidates if is_spread[at] and reach[at - 1] > _WILD_GAP * reach[at]]
        wild = max(gaps, default=0)
        highest, share = rising[-1 - wild], (1 + wild) / (count + 1)
        scale = reach[wild] if is_spread[wild] else max(abs(highest), 1.0)
        levels = LEVELS[share > LEVELS]
        beyond = scale * (share / levels - 1)
        return cls(wild, levels, highest + tolerance + beyond)
