"""A plain PatchCore (Roth et al. 2022), on ResNet-50 where the paper has a wide one.

It stands in for anomalib's, which needs torchvision. The greedy coreset is oodit's, on a random
projection as in the paper.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch.nn import functional
from transformers import ResNetModel

from oodit.numerics.geometry.coreset import coreset

#: The bank is 1% of the patches of 120 photos at 448 pixels.
KEPT, PROJECTED, BLUR = 3763, 128, 4
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class PatchCore:
    def __init__(self, size: Sequence[int]) -> None:
        """It sees each photo at that height and width."""
        self.size = size
        self.network = ResNetModel.from_pretrained("microsoft/resnet-50").eval()
        del self.network.encoder.stages[3]

    @torch.no_grad()
    def patches(self, file: Path) -> torch.Tensor:
        """(rows, columns, width)"""
        image = Image.open(file).convert("RGB").resize(self.size[::-1], Image.Resampling.BILINEAR)
        pixels = torch.tensor((np.asarray(image, np.float32) / 255 - MEAN) / SPREAD)
        stages = self.network(pixels.permute(2, 0, 1)[None], output_hidden_states=True)
        fine, coarse = (functional.avg_pool2d(s, 3, 1, 1) for s in stages.hidden_states[2:4])
        coarse = functional.interpolate(coarse, fine.shape[2:], mode="bilinear")
        return torch.cat([fine, coarse], dim=1)[0].permute(1, 2, 0).contiguous()

    def bank(self, photos: Sequence[torch.Tensor]) -> torch.Tensor:
        rows = torch.cat([photo.flatten(0, 1) for photo in photos])
        points = rows @ torch.randn(rows.shape[1], PROJECTED, generator=torch.manual_seed(0))
        points -= points.mean(dim=0)
        return rows[coreset((points * 63 / points.abs().max()).round().char().numpy(), KEPT, 0)]

    def score(self, patches: torch.Tensor, bank: torch.Tensor) -> tuple[float, np.ndarray]:
        """With a map at its own size."""
        rows = patches.flatten(0, 1)
        # Half precision finds the nearest far sooner, and its distance is then measured in full.
        centred, known = (each - bank.mean(dim=0) for each in (rows, bank))
        gains = (centred.bfloat16() @ known.bfloat16().T).float() - known.square().sum(dim=1) / 2
        distances = (rows - bank[gains.argmax(dim=1)]).norm(dim=1)
        grid = distances.reshape(1, 1, *patches.shape[:2])
        heat = functional.interpolate(grid, tuple(self.size), mode="bilinear")[0, 0]
        return float(distances.max()), gaussian_filter(heat, BLUR)
