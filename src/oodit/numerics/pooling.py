"""One vector for each input, from a network's feature map or sequence."""

from typing import TYPE_CHECKING, TypeVar

from oodit.arrays import Array

if TYPE_CHECKING:
    from torch import Tensor

Features = TypeVar("Features", Array, "Tensor")


def mean_pooled(features: Features, channels_first: bool = False) -> Features:
    """The mean over every position.

    Three axes are taken for (inputs, tokens, width), unless `channels_first` says that they come
    from a 1-D convolution. More axes are always (inputs, channels, ...).
    """
    if features.ndim <= 2:
        return features.reshape(len(features), -1)
    is_sequence = features.ndim == 3 and not channels_first
    positions = (1,) if is_sequence else tuple(range(2, features.ndim))
    pooled: Features = features.mean(positions)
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
