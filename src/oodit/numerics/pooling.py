"""One vector for each input, from a network's feature map or sequence."""

import math
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from oodit.core import Array
from oodit.numerics.pixels import averaging_matrix

if TYPE_CHECKING:
    from torch import Tensor

Features = TypeVar("Features", Array, "Tensor")

_COARSE_WIDTH = 512


def mean_pooled(features: Features, channels_first: bool = False) -> Features:
    """The mean over every position.

    Three axes are taken for (inputs, tokens, width), unless `channels_first` says that they come
    from a 1-D convolution. More axes are always (inputs, channels, ...).
    """
    if features.ndim <= 2:
        return features.reshape(features.shape[0], -1)
    is_sequence = features.ndim == 3 and not channels_first
    positions = (1,) if is_sequence else tuple(range(2, features.ndim))
    pooled: Features = features.mean(positions)
    return pooled


def grid_side(channels: int) -> int:
    """Of the grid that `coarsely_pooled` keeps of a feature map."""
    return max(1, math.isqrt(_COARSE_WIDTH // channels))


def coarsely_pooled(features: Features, channels_first: bool = False, mask: Any = None) -> Features:
    """As `mean_pooled`, but a map of few channels keeps a grid: its mean alone would say little.

    `mask` is (inputs, tokens), with 0 for padding.
    """
    if features.ndim == 3 and mask is not None and features.shape[1] == mask.shape[1]:
        features = (features * mask[..., None]).sum(1) / mask.sum(1)[:, None]
    if features.ndim != 4:
        return mean_pooled(features, channels_first)
    _, channels, height, width = features.shape
    as_ours = getattr(features, "new_tensor", np.asarray)
    rows, columns = (as_ours(averaging_matrix(n, grid_side(channels))) for n in (height, width))
    pooled: Features = (rows @ features @ columns.T).reshape(-1, channels * len(rows) ** 2)
    return pooled


def pooled_tokens(hidden: "Tensor", mask: "Tensor", method: str) -> "Tensor":
    """`mask` is (texts, tokens), with 0 for padding and for a prompt that is not pooled.

    The methods go by their names in sentence-transformers.
    """
    texts = list(range(len(hidden)))
    places = mask.new_ones(mask.shape).cumsum(dim=1)
    if method == "cls":
        return hidden[texts, mask.argmax(dim=1)]
    if method == "lasttoken":
        return hidden[texts, (mask * places).argmax(dim=1)]
    weights = (mask * places if method == "weightedmean" else mask)[..., None]
    if method == "max":
        return hidden.masked_fill(weights == 0, -1e9).amax(dim=1)
    total = weights.sum(dim=1).clamp(min=1)
    return (hidden * weights).sum(dim=1) / (
        total.sqrt() if method == "mean_sqrt_len_tokens" else total
    )
