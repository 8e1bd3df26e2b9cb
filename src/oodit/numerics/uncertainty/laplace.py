"""A Gaussian posterior over the weights of a softmax layer."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from oodit.core import Array

#: With more weights than this, each class gets its own block and their covariance is dropped.
_FULL_WEIGHTS = 3000
_BLOCK_ROWS = 2048


def softmax_hessian(features: Array, probabilities: Array, full: bool) -> Array:
    """Of the summed cross-entropy, for weights ordered (class, feature): the sum over inputs of
    (diag(p) - p p') kron (f f'). As one block, or as the diagonal block of each class."""
    classes, width = probabilities.shape[1], features.shape[1]
    diagonal = probabilities if full else probabilities * (1 - probabilities)
    blocks = np.stack([(features * column[:, None]).T @ features for column in diagonal.T])
    if not full:
        return blocks
    hessian = np.einsum("cd,cij->cidj", np.eye(classes), blocks).reshape(classes * width, -1)
    for start in range(0, len(features), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        outer = (probabilities[rows, :, None] * features[rows, None]).reshape(-1, classes * width)
        hessian -= outer.T @ outer
    return np.asarray(hessian[None])


def best_prior_precision(curvatures: Array, weights: Array) -> float:
    """The d that maximises the marginal likelihood's -d |w|^2 / 2 + sum log(d / (d + c)) / 2,
    by MacKay's fixed point."""
    precision, squares = 1.0, np.sum(weights**2) + 1e-12
    for _ in range(200):
        precision = max(np.sum(curvatures / (curvatures + precision)) / squares, 1e-6)
    return float(precision)


@dataclass(frozen=True)
class Posterior:
    #: (classes, features). A bias is the weight of a feature that is always 1.
    weights: Array
    prior_precision: float
    #: The Hessian's eigenvalues and eigenvectors, by block.
    curvatures: Array
    directions: Array

    @classmethod
    def fit(cls, features: Array, weights: Array, prior_precision: float | None) -> "Posterior":
        probabilities = softmax(features @ weights.T, axis=1)
        hessian = softmax_hessian(features, probabilities, full=weights.size <= _FULL_WEIGHTS)
        curvatures, directions = np.linalg.eigh(hessian)
        curvatures = np.maximum(curvatures, 0)
        precision = prior_precision or best_prior_precision(curvatures, weights)
        return cls(weights, precision, curvatures, directions)

    def sample(self, noise: Array) -> Array:
        """Standard normal noise, shaped (samples, classes, features), as weights of that shape."""
        blocks = noise.reshape(len(noise), *self.curvatures.shape).transpose(1, 2, 0)
        # The symmetric root does not depend on which eigenvectors LAPACK picks among equals.
        along = self.directions.transpose(0, 2, 1) @ blocks
        moved = self.directions @ (
            along / np.sqrt(self.curvatures + self.prior_precision)[..., None]
        )
        return np.asarray(self.weights + moved.transpose(2, 0, 1).reshape(noise.shape))
