"""How well scores part unknown inputs from known ones, and maps their defects from the rest."""

import numpy as np

from oodit.core import Array
from oodit.errors import InputError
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
    from sklearn.metrics import average_precision_score

    is_positive = np.repeat([False, True], [len(negatives), len(positives)])
    return float(average_precision_score(is_positive, np.concatenate([negatives, positives])))


def detection_metrics(known: Array, unknown: Array) -> dict[str, float]:
    """Papers disagree on which side is positive for FPR95 and AUPR, so each name says it."""
    return {
        "auroc": auroc(known, unknown),
        "fpr95_unknown_positive": fpr_at_95(known, unknown),
        "fpr95_known_positive": fpr_at_95(-unknown, -known),
        "aupr_unknown_positive": average_precision(known, unknown),
        "aupr_known_positive": average_precision(-unknown, -known),
    }


#: Values are counted in this many bins, so that the memory does not grow with the images.
_BINS, _BINS_TO_ONE = 16_384, 2000
#: AUPRO's customary limit (Bergmann et al. 2021).
_MOST_FALSE = 0.3


class PixelTally:
    def __init__(self) -> None:
        #: Of good pixels; of defective ones; and of those again, with each defect weighing 1.
        self.good, self.bad, self.regions = np.zeros((3, _BINS))

    def add(self, pixels: Array, mask: Array) -> None:
        from scipy.ndimage import label

        bins = (np.arcsinh(pixels) * _BINS_TO_ONE).clip(0, _BINS - 1).astype(np.int64)
        self.good += np.bincount(bins[~mask], minlength=_BINS)
        if mask.any():
            defects = label(mask, np.ones((3, 3)))[0][mask]
            self.bad += np.bincount(bins[mask], minlength=_BINS)
            self.regions += np.bincount(bins[mask], 1 / np.bincount(defects)[defects], _BINS)

    def metrics(self) -> dict[str, float]:
        if not self.bad.any():
            raise InputError("The masks mark no pixel. A defect should be white, on black.")
        false, found, overlap = (
            np.append(0, np.cumsum(counts[::-1])) / counts.sum()
            for counts in (self.good, self.bad, self.regions)
        )
        within = np.searchsorted(false, _MOST_FALSE)
        edge = slice(within - 1, within + 1)
        heights = np.append(overlap[:within], np.interp(_MOST_FALSE, false[edge], overlap[edge]))
        aupro = np.trapezoid(heights, np.append(false[:within], _MOST_FALSE)) / _MOST_FALSE
        return {"pixel_auroc": float(np.trapezoid(found, false)), "aupro": float(aupro)}
