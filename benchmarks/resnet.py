"""The ResNet-20 for CIFAR-10 of He et al. (2016), with the names of Idelbayev's weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

WIDTHS, BLOCKS = (16, 32, 64), 3


class Residual(nn.Module):
    def __init__(self, width: int, shrinks: bool) -> None:
        super().__init__()
        self.stride = 1 + shrinks
        self.conv1 = nn.Conv2d(width // self.stride, width, 3, self.stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)

    def forward(self, maps: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(maps)))))
        # The paper's option A: new channels of the shortcut are zeros, half on either side.
        zeros = (branch.shape[1] - maps.shape[1]) // 2
        shortcut = maps[:, :, :: self.stride, :: self.stride]
        return torch.relu(branch + nn.functional.pad(shortcut, [0, 0, 0, 0, zeros, zeros]))


class ResNet20(nn.Module):
    """It takes pixels from 0 to 1."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, WIDTHS[0], 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(WIDTHS[0])
        for stage, width in enumerate(WIDTHS):
            blocks = (Residual(width, shrinks=stage > 0 and not at) for at in range(BLOCKS))
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))
        self.linear = nn.Linear(WIDTHS[-1], 10)
        self.load_state_dict(load_file(weights))
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        mean, spread = pixels.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[
            ..., None, None
        ]
        maps = torch.relu(self.bn1(self.conv1((pixels - mean) / spread)))
        for stage in (self.layer1, self.layer2, self.layer3):
            maps = stage(maps)
        return self.linear(maps.mean(dim=[2, 3]))
