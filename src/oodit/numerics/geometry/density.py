"""Gaussian kernel density."""

import numpy as np

from oodit.core import Array, runtime

_PAIRS = 100_000  # a block of them stays in the second-level cache


def usual_bandwidth(points: Array) -> float:
    """Scott's rule, for one bandwidth in every direction."""
    rows, width = points.shape
    spread = np.sqrt(points.var(axis=0, dtype=np.float64).mean())
    return float(spread * rows ** (-1 / (width + 4))) or 1.0


def log_density(queries: Array, points: Array, bandwidth: float) -> Array:
    rows, width = points.shape
    centre = points.mean(axis=0, dtype=np.float64)
    scaled = (points - centre) / bandwidth
    # -|q - p|^2 / 2 is q.p - |p|^2 / 2, which one product gives, less a term of q alone.
    lifted = np.vstack([scaled.T, -0.5 * np.einsum("ij,ij->i", scaled, scaled)])
    result = np.empty(len(queries))
    step = max(_PAIRS // rows, min(width, 64), 1)

    def evaluate(share: slice) -> None:
        block = np.ones((len(queries[share]), width + 1))
        block[:, :-1] = (queries[share] - centre) / bandwidth
        found = result[share]
        found[:] = -0.5 * np.einsum("ij,ij->i", block[:, :-1], block[:, :-1])
        for start in range(0, len(block), step):
            exponents = block[start : start + step] @ lifted
            top = exponents.max(axis=1, keepdims=True)
            exponents -= top
            # Terms this small add nothing, and `exp` is far slower where it underflows.
            np.maximum(exponents, -60.0, out=exponents)
            sums = np.exp(exponents, out=exponents).sum(axis=1)
            found[start : start + step] += top[:, 0] + np.log(sums)

    runtime.products_in_threads(evaluate, runtime.even_slices(len(queries), 1024))
    result -= np.log(rows) + width * np.log(bandwidth * np.sqrt(2 * np.pi))
    return result
