"""A vector for each small area of an image, from the hidden states of a Hugging Face model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oodit.numerics.byte_products import HIGHEST_WEIGHT
from oodit.numerics.geometry.coreset import UNIT_LENGTH

#: For patches of the whole picture: how deep in a transformer they are read, and their width. Later
#: layers describe the whole picture, and earlier ones only its texture.
COARSE = (0.75, 192)
#: The same for patches in detail, which look for a defect.
FINE = (0.6, 384)
#: Of the two stages of a convolutional network that PatchCore reads (Roth et al. 2022).
STRIDES = (8, 16)


def patch_features(output: Any, config: Any, size: Sequence[int], fine: bool) -> Tensor | None:
    """(images, rows, columns, width), as whole numbers. None if the network shows no such grid."""
    states = getattr(output, "reshaped_hidden_states", None) or getattr(
        output, "hidden_states", None
    )
    if not states:
        return None
    patch, (depth, width) = patch_size(config), FINE if fine else COARSE
    if states[-1].ndim == 4:
        features = _of_feature_maps(states, size, width)
    elif patch is not None:
        tokens, grid = states[round(depth * (len(states) - 1))], [side // patch for side in size]
        if not 0 <= tokens.shape[1] - grid[0] * grid[1] <= 16:  # the class token, and registers
            return None
        features = _folded(tokens[:, -grid[0] * grid[1] :].unflatten(1, grid), width)
    else:
        return None
    whole = (UNIT_LENGTH * functional.normalize(features, dim=-1)).round()
    return (whole.clamp(-HIGHEST_WEIGHT, HIGHEST_WEIGHT) if fine else whole).to(torch.int8)


def patch_size(config: Any) -> int | None:
    patch = getattr(getattr(config, "vision_config", config), "patch_size", None)
    return patch if isinstance(patch, int) else None


def _of_feature_maps(states: list[Tensor], size: Sequence[int], width: int) -> Tensor:
    chosen = [
        min(reversed(states), key=lambda maps: abs(maps.shape[2] - size[0] / stride))
        for stride in STRIDES
    ]
    parts, grid = [], (chosen[-1].shape[2], chosen[-1].shape[3])
    for maps in chosen:
        smooth = functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)
        coarse = functional.adaptive_avg_pool2d(smooth, grid).permute(0, 2, 3, 1)
        parts.append(functional.normalize(_folded(coarse, width // 2), dim=-1))
    return torch.cat(parts, dim=-1)


def _folded(features: Tensor, width: int) -> Tensor:
    """Channels added up onto fewer, which keeps distances about as they were."""
    if features.shape[-1] <= width:
        return features
    padded = functional.pad(features, (0, -features.shape[-1] % width))
    return torch.stack(padded.split(width, dim=-1)).sum(dim=0)
