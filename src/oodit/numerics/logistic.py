"""Multinomial logistic regression, in float32 and a block of rows at a time."""

import numpy as np

from oodit.arrays import Array
from oodit.numerics.linear_head import LinearHead

_BLOCK_LOGITS = 500_000
#: The bias of a class number that does not occur.
_NEVER = -1e4


def fit_logistic(features: Array, labels: Array, penalty: float) -> LinearHead:
    """Minimises the summed cross-entropy plus penalty |W|^2 / 2."""
    from scipy.optimize import minimize

    present, targets = np.unique(labels, return_inverse=True)
    points = np.column_stack([features, np.ones(len(features))]).astype(np.float32)
    shape = (points.shape[1], len(present))
    step = max(1, _BLOCK_LOGITS // len(present))

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(shape).astype(np.float32)
        gradient = penalty * flat.reshape(shape)
        gradient[-1] = 0  # the bias is free
        loss = float(np.square(gradient).sum() / penalty / 2)
        for start in range(0, len(points), step):
            block, wanted = points[start : start + step], targets[start : start + step]
            logits = block @ weights
            logits -= logits.max(axis=1, keepdims=True)
            right = (np.arange(len(block)), wanted)
            loss -= logits[right].sum(dtype=np.float64)
            errors = np.exp(np.maximum(logits, -60, out=logits), out=logits)
            sums = errors.sum(axis=1, keepdims=True)
            loss += np.log(sums).sum(dtype=np.float64)
            errors /= sums
            errors[right] -= 1
            gradient += block.T @ errors
        return loss, gradient.ravel()

    options = {"maxiter": 100, "ftol": 1e-4}
    found = minimize(
        loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    every = np.zeros((shape[0], present[-1] + 1), np.float32)
    every[-1] = _NEVER
    every[:, present] = found.x.reshape(shape)
    return LinearHead(every[:-1].copy(), every[-1].copy())
