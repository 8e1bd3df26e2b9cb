from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, Encoding, Past, fitted
from oodit.kinds.abilities import Blame
from oodit.methods.part import option
from oodit.methods.representations.baseline import TimeRepresentation, past_of
from oodit.numerics.series.autoregression import tame
from oodit.numerics.series.channels import LONGEST_WINDOW
from oodit.numerics.series.trailing import trailing_mean

_LONG, _SHORT = 128, 32
#: A series must hold this many long windows, or else it gets short ones.
_ENOUGH_WINDOWS = 6
_WIDTH, _FEWEST_PIECES = 128, 4
#: Of a channel without a level, whose pace and noise wander too.
_DRIFTING_WEIGHT = 0.5
#: In standard deviations. A reason mentions a level that is this far off.
_FAR = 3
#: Of the usual window's. A flat one must not be blown up into noise.
_LEAST_SIZE = 0.3


@dataclass(eq=False)
class Shape(TimeRepresentation):
    """Each channel's last window, without its mean and its cycle.

    Under `knn` it is a matrix profile (Yeh et al. 2016) that keeps the amplitude. Older rows
    fade, so that an alarm ends soon after its cause. With several channels, neighbouring rows are
    averaged, so that the latent stays narrow.
    """

    name = "shape"

    window: int | None = option(
        None, "in rows; auto: 128, or 32 for a short series", 4, LONGEST_WINDOW
    )
    width: int = option(_WIDTH, "about the most values in the latent", 4, 1024)
    scaled: bool = option(
        False, "bring every window to about one size, so that only its form counts"
    )

    #: A window is this many pieces, of this many rows each.
    pieces: int = fitted()
    rows: int = fitted()
    spread: Array = fitted()
    #: A known window. It takes the place of one that is cut short, which has no shape to judge.
    #: None if the known windows are themselves often cut short.
    stand_in: Array | None = fitted(older=None)

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        super().fit(batch, labels, seed)
        channels = self.baseline.channels
        is_long = channels.length >= _ENOUGH_WINDOWS * _LONG
        window = self.window or (_LONG if is_long else _SHORT)
        most = max(self.width // len(channels.places), _FEWEST_PIECES)
        self.rows = -(-window // most)
        self.pieces = window // self.rows
        past = past_of(batch)
        windows = self._windows(past)
        spread = np.sqrt(np.square(tame(windows)).mean(axis=(0, 1)))
        self.spread = np.where(spread > 1e-6, spread, 1)
        whole = np.flatnonzero(~self._is_cut_short(past))
        by_size = whole[np.argsort(np.square(windows).sum(axis=(1, 2))[whole], kind="stable")]
        is_usual = 2 * len(whole) > len(windows)
        self.stand_in = windows[by_size[len(whole) // 2]].copy() if is_usual else None

    def _is_cut_short(self, past: Past) -> Array:
        return np.asarray(past.history.depth[past.rows] < self.rows * (self.pieces - 1))

    def _windows(self, past: Past) -> Array:
        """(inputs, pieces, channels). What is missing counts as the window's mean."""
        history = past.history
        values = history.filled(self.baseline.deviations(history))
        whole = Past(history, np.arange(len(values)))
        means = trailing_mean(whole, values, self.rows, np.full(values.shape[1], np.nan))
        lags = self.rows * np.arange(self.pieces)
        windows = means[history.earlier(lags, past.rows[:, None])]
        is_there = (lags <= history.depth[past.rows, None])[..., None] & ~np.isnan(windows)
        windows[~is_there] = 0
        windows -= (windows.sum(axis=1) / np.maximum(is_there.sum(axis=1), 1))[:, None]
        windows[~is_there] = 0
        return np.asarray(windows)

    def _latent(self, past: Past) -> Array:
        weights = np.where(self.baseline.has_level(past.series), 1, _DRIFTING_WEIGHT) / self.spread
        fading = 1 - np.arange(self.pieces) / self.pieces
        windows = self._windows(past)
        if self.stand_in is not None:
            windows[self._is_cut_short(past)] = self.stand_in
        if self.scaled:
            windows /= windows.std(axis=1, keepdims=True) / self.spread + _LEAST_SIZE
        return np.asarray(windows * weights[:, None] * fading[:, None], np.float32)

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(self._latent(past_of(batch)).reshape(len(batch), -1))

    def blame(self, batch: Batch) -> list[Blame]:
        past, baseline = past_of(batch), self.baseline
        energies = np.square(self._latent(past), dtype=float).sum(axis=1)
        levels = baseline.deviations(past.history)[past.rows] * baseline.has_level(past.series)
        usual = baseline.usual(past.series, past.local)
        symptom = f"an unfamiliar shape over the last {self.pieces * self.rows} rows"
        found = []
        for row, channel in enumerate(energies.argmax(axis=1).tolist()):
            place, level = int(baseline.channels.places[channel]), levels[row, channel]
            if abs(level) > _FAR:
                side = "high" if level > 0 else "low"
                found.append(Blame(place, f"{side}, in {symptom}", usual[row, channel]))
            else:
                found.append(Blame(place, symptom))
        return found
