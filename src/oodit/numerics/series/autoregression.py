"""A short forecast of each channel, from its own last values."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, History, Past, Stateful
from oodit.numerics.compiled import kernel

_ORDER = 3
_RIDGE = 1e-3
#: In standard deviations. A wild value must not decide a fit.
_WILD = 30


def tame(values: Array) -> Array:
    """(rows, channels), for taking statistics of: without gaps, and without the wildest values."""
    return np.nan_to_num(values).clip(-_WILD, _WILD)


def reach_of(values: Array) -> Array:
    """How many times as far as plain noise each channel strays. An eighth moment is led by the
    largest values, as a maximum is, but does not grow with the number of rows."""
    return np.asarray(np.maximum((np.mean(tame(values) ** 8, axis=0) / 105) ** (1 / 8), 1))


@dataclass(eq=False)
class Autoregression(Stateful):
    #: Whether it forecasts each change, rather than each value.
    of_changes: bool
    #: For each channel: the mean of what it forecasts, the weight of each lag, the usual error.
    mean: Array
    weights: Array
    error: Array

    @classmethod
    def fit(cls, past: Past, values: Array, of_changes: bool) -> "Autoregression":
        """`values` are those of the whole history, as from `Baseline.deviations`."""
        width = values.shape[1]
        model = cls(of_changes, np.zeros(width), np.zeros((_ORDER, width)), np.ones(width))
        targets, lagged = model._targets(past.history, values)
        seen = ~np.isnan(targets[past.rows])
        model.mean = tame(targets[past.rows]).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        lags = [past.history.earlier(lag, past.rows) for lag in range(1, _ORDER + 1)]
        for channel, mean in enumerate(model.mean):
            y = tame(targets[past.rows, channel] - mean)
            x = tame(lagged[np.column_stack(lags), channel] - mean) * seen[:, channel, None]
            penalty = (_RIDGE * y @ y + 1e-12) * np.eye(_ORDER)
            model.weights[:, channel] = np.linalg.solve(x.T @ x + penalty, x.T @ y)
        squares = np.square(tame(model.errors(past.history, values)[past.rows])).sum(axis=0)
        error = np.sqrt(squares / np.maximum(seen.sum(axis=0), 1))
        model.error = np.where(error > 1e-6, error, 1)
        return model

    def _targets(self, history: History, values: Array) -> tuple[Array, Array]:
        """With their gaps, and with those filled."""
        filled = history.filled(values)
        if not self.of_changes:
            return values, filled
        before = filled[history.earlier(1)]
        return values - before, filled - before

    def errors(self, history: History, values: Array) -> Array:
        """For each row of the history, in the units of `values`. NaN where a cell is missing."""
        targets, lagged = map(np.ascontiguousarray, self._targets(history, values))
        if self.weights.shape[1:] != self.mean.shape or self.mean.shape != values.shape[1:]:
            raise ValueError("a forecast does not match its channels")
        errors = np.empty(values.shape)
        _errors(targets, lagged, history.depth, self.mean, self.weights, errors)
        return errors


@kernel
def _errors(
    targets: Array, lagged: Array, depth: Array, mean: Array, weights: Array, errors: Array
) -> None:
    for row in range(len(targets)):
        for at in range(len(mean)):
            error = targets[row, at] - mean[at] if depth[row] else np.nan
            for lag in range(len(weights)):
                before = lagged[row - min(depth[row], lag + 1), at] - mean[at]
                error -= 0.0 if np.isnan(before) else weights[lag, at] * before
            errors[row, at] = error
