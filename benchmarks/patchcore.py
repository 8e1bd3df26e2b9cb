"""A plain PatchCore (Roth et al. 2022), on ResNet-50 where the paper has a wide one.

It stands in for anomalib's, which needs torchvision.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch.nn import functional
from transformers import ResNetModel

SIDE, SHARE_KEPT, PROJECTED, BLUR = 224, 0.1, 128, 4
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class PatchCore:
    def __init__(self, files: Sequence[Path]) -> None:
        self.network = ResNetModel.from_pretrained("microsoft/resnet-50").eval()
        patches = torch.cat([self._patches(file) for file in files])
        self.bank = patches[_greedy_coreset(patches)]

    @torch.no_grad()
    def _patches(self, file: Path) -> torch.Tensor:
        image = Image.open(file).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        pixels = torch.tensor((np.asarray(image, np.float32) / 255 - MEAN) / SPREAD)
        stages = self.network(pixels.permute(2, 0, 1)[None], output_hidden_states=True)
        fine, coarse = (functional.avg_pool2d(s, 3, 1, 1) for s in stages.hidden_states[2:4])
        coarse = functional.interpolate(coarse, fine.shape[2:], mode="bilinear")
        return torch.cat([fine, coarse], dim=1)[0].flatten(1).T

    def score(self, file: Path) -> tuple[float, np.ndarray]:
        """With a map at the photo's own size."""
        distances = torch.cdist(self._patches(file), self.bank).amin(dim=1)
        grid = distances.reshape(1, 1, SIDE // 8, SIDE // 8)
        smooth = gaussian_filter(functional.interpolate(grid, SIDE, mode="bilinear")[0, 0], BLUR)
        heat = Image.fromarray(smooth).resize(Image.open(file).size, Image.Resampling.BILINEAR)
        return float(distances.max()), np.asarray(heat)


def _greedy_coreset(patches: torch.Tensor) -> list[int]:
    random = torch.Generator().manual_seed(0)
    points = patches @ torch.randn(patches.shape[1], PROJECTED, generator=random)
    squares = points.square().sum(dim=1)
    picks, distances = [0], torch.full((len(points),), torch.inf)
    while len(picks) < SHARE_KEPT * len(points):
        last = picks[-1]
        distances = torch.minimum(distances, squares + squares[last] - 2 * (points @ points[last]))
        picks.append(int(distances.argmax()))
    return picks
