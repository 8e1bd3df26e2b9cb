"""How well maps find the defects that masks mark."""

import numpy as np

from oodit.arrays import Array
from oodit.errors import InputError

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
        last = np.interp(
            _MOST_FALSE, false[within - 1 : within + 1], overlap[within - 1 : within + 1]
        )
        area = np.trapezoid(
            np.append(overlap[:within], last), np.append(false[:within], _MOST_FALSE)
        )
        return {
            "pixel_auroc": float(np.trapezoid(found, false)),
            "aupro": float(area / _MOST_FALSE),
        }
