"""Features for each small area of an image, from the pass that embeds the whole of it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oodit.numerics.geometry.coreset import UNIT_LENGTH

_WIDTH = 192
#: Later layers of a transformer describe the whole picture, and earlier ones only its texture.
_DEPTH = 0.75
#: Of the two stages of a convolutional network that PatchCore reads (Roth et al. 2022).
_STRIDES = (8, 16)


def patch_features(output: Any, config: Any, size: tuple[int, ...]) -> Tensor | None:
    """(images, rows, columns, width), as whole numbers. None if the network shows no such grid."""
    states = getattr(output, "reshaped_hidden_states", None) or getattr(
        output, "hidden_states", None
    )
    if not states:
        return None
    patch = getattr(getattr(config, "vision_config", config), "patch_size", None)
    if states[-1].ndim == 4:
        features = _of_feature_maps(states, size)
    elif isinstance(patch, int):
        tokens, grid = states[round(_DEPTH * (len(states) - 1))], [side // patch for side in size]
        if not 0 <= tokens.shape[1] - grid[0] * grid[1] <= 16:  # the class token, and registers
            return None
        features = _folded(tokens[:, -grid[0] * grid[1] :].unflatten(1, grid), _WIDTH)
    else:
        return None
    return (UNIT_LENGTH * functional.normalize(features, dim=-1)).round().to(torch.int8)


def _of_feature_maps(states: list[Tensor], size: tuple[int, ...]) -> Tensor:
    chosen = [
        min(reversed(states), key=lambda maps: abs(maps.shape[2] - size[0] / stride))
        for stride in _STRIDES
    ]
    parts, grid = [], (chosen[-1].shape[2], chosen[-1].shape[3])
    for maps in chosen:
        smooth = functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)
        coarse = functional.adaptive_avg_pool2d(smooth, grid).permute(0, 2, 3, 1)
        parts.append(functional.normalize(_folded(coarse, _WIDTH // 2), dim=-1))
    return torch.cat(parts, dim=-1)


def _folded(features: Tensor, width: int) -> Tensor:
    """Channels added up onto fewer, which keeps distances about as they were."""
    if features.shape[-1] <= width:
        return features
    padded = functional.pad(features, (0, -features.shape[-1] % width))
    return torch.stack(padded.split(width, dim=-1)).sum(dim=0)
