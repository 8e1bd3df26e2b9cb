"""The paper's AE-MLP and forest as one would write them in PyTorch and scikit-learn."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.special import entr
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

_WIDTHS = [784, 512, 256, 128, 64, 32]


def _stack(widths: list[int]) -> nn.Sequential:
    return nn.Sequential(
        *[part for ends in pairwise(widths) for part in (nn.Linear(*ends), nn.ReLU())][:-1]
    )


def latents(train: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    torch.manual_seed(0)
    inputs = [torch.tensor(images.reshape(-1, 784)).float() / 255 for images in (train, *others)]
    encoder = _stack(_WIDTHS)
    network = nn.Sequential(encoder, _stack(_WIDTHS[::-1]), nn.Sigmoid())
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(10):
        for (batch,) in DataLoader(TensorDataset(inputs[0]), 128, shuffle=True):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(batch), batch).backward()
            optimiser.step()
    with torch.no_grad():
        return [encoder(images).numpy() for images in inputs]


def measures_by_tree(forest: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Epistemic uncertainty by entropy and by variance."""
    members = np.stack([tree.predict_proba(rows) for tree in forest.estimators_])
    aleatoric = entr(members).sum(axis=2).mean(axis=0)
    return entr(members.mean(axis=0)).sum(axis=1) - aleatoric, members.var(axis=0).sum(axis=1)
