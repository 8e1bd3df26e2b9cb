"""One score from several views.

Each view's score becomes evidence: -log of the share of known inputs that score as high. The
fused score is the root of the summed squares. That lies between Fisher's sum, where many mild
views can outvote one that is certain, and the maximum, which ignores agreement.
"""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful
from oodit.methods.scorers.base import required
from oodit.numerics.formulas import looked_up

_KNOTS = 48
#: The few highest scores are too noisy to be knots. The tail takes over from here.
_TOP_RANK = 5
_WILD_EXCESS = 20


@dataclass(eq=False)
class EvidenceCurve(Stateful):
    """Linear between knots, flat below them, and rising at `slope` above them for ever."""

    knots: Array
    evidence: Array
    slope: float

    @classmethod
    def fit(cls, scores: Array, in_runs: bool = False) -> "EvidenceCurve":
        """Scores `in_runs` are much like their neighbours, so the highest may all be one event.
        The tail then starts sooner, and is no steeper than the bulk suggests."""
        ordered, count = np.sort(scores), len(scores)
        top = -(-count // 5) if in_runs else min(_TOP_RANK, -(-count // 10))
        ranks = np.geomspace(top, count, _KNOTS).round().astype(int)
        knots = np.unique(ordered[count - ranks])
        evidence = -np.log(1 - np.searchsorted(ordered, knots) / count)
        # An exponential tail, whose scale is the mean excess over the top tenth.
        start = ordered[count - 1 - count // 10]
        excess = ordered[ordered > start] - start
        if len(excess):  # a few wild training inputs must not flatten it
            excess = excess.clip(max=_WILD_EXCESS * np.median(excess))
        rounding = 1e-5 * np.abs(knots[[0, -1]]).max() + 1e-9
        scale = max(excess.mean() if len(excess) else 0.1 * ordered.std(), rounding)
        if in_runs:
            scale = max(scale, 2 * ordered.clip(max=np.quantile(ordered, 0.98)).std())
        # Many inputs may tie at the last knot. To score above them all is much rarer.
        step = max(0.05 * scale, rounding)
        above = -np.log((np.sum(ordered > knots[-1]) + 1) / (count + 1))
        last = max(above, evidence[-1] + step / scale)
        return cls(np.append(knots, knots[-1] + step), np.append(evidence, last), float(1 / scale))

    def apply(self, scores: Array) -> Array:
        beyond = np.maximum(scores - self.knots[-1], 0)
        evidence: Array = np.interp(scores, self.knots, self.evidence) + self.slope * beyond
        return evidence


def root_sum_of_squares(evidence: Array) -> Array:
    root: Array = np.sqrt(np.square(evidence).sum(axis=1))
    return root


@dataclass(eq=False)
class Fusion(Stateful):
    """With no curves there is one view, whose own score passes through."""

    curves: list[EvidenceCurve]
    trust: Array
    #: What to take off the score of an input that is nearest to each class: see `rare_classes`.
    class_offsets: Array | None = None

    @classmethod
    def fit(cls, held_out_scores: Array, trust: Array, in_runs: bool = False) -> "Fusion":
        views = held_out_scores.T if len(trust) > 1 else ()
        return cls([EvidenceCurve.fit(view, in_runs) for view in views], trust)

    def evidence(self, scores: Array) -> Array:
        """(inputs, views), weighted."""
        if not self.curves:
            return scores
        each = [curve.apply(scores[:, place]) for place, curve in enumerate(self.curves)]
        weighted: Array = np.column_stack(each) * self.trust
        return weighted

    def combine(self, evidence: Array, nearest_classes: Array | None) -> Array:
        fused = root_sum_of_squares(evidence) if self.curves else evidence[:, 0]
        offsets = self.class_offsets
        return fused if offsets is None else fused - looked_up(required(nearest_classes), offsets)

    def apply(self, scores: Array, nearest_classes: Array | None = None) -> Array:
        return self.combine(self.evidence(scores), nearest_classes)
