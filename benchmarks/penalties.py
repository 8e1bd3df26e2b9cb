"""Which penalty `oodit.Remembering` should have: each is added to a user's own training loop."""

import copy
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

import oodit
from benchmarks.caching import CACHE, kept
from benchmarks.markdown import print_table
from benchmarks.repair import SEEDS, cnn, figures, mlp
from benchmarks.trained_networks import NetworkTask

STEPS, BATCH, SPECTRAL_BOUND = 400, 64, 2.0
WAYS = ("none", "decoder", "distances", "spectral bound", "outliers", "outliers, distances")


def _distortion(inputs: Tensor, latent: Tensor) -> Tensor:
    before, after = functional.pdist(inputs.flatten(1)), functional.pdist(latent)
    return functional.mse_loss(after / after.mean(), before / before.mean())


def _excess_norms(network: nn.Module) -> Tensor:
    """Of each layer's largest singular value over the bound, by a few power iterations."""
    excess = torch.zeros(())
    for weights in (each.flatten(1) for each in network.parameters() if each.ndim > 1):
        with torch.no_grad():
            direction = torch.ones(weights.shape[1])
            for _ in range(5):
                direction = functional.normalize(weights.T @ (weights @ direction), dim=0)
        excess = excess + ((weights @ direction).norm() - SPECTRAL_BOUND).relu() ** 2
    return excess


def measure(task: NetworkTask, way: str, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    network, labels = copy.deepcopy(task.network), torch.tensor(task.labels).long()
    pixels = torch.tensor(task.train[:, None]) / 255
    remembering = oodit.Remembering(network, pixels[:3])
    decoder = nn.Sequential(nn.Linear(network[-1].in_features, 256), nn.ReLU(), nn.Linear(256, 784))
    penalties: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "none": lambda x, z: torch.zeros(()),
        "decoder": lambda x, z: 10 * functional.mse_loss(decoder(z), x.flatten(1)),
        "distances": _distortion,
        "spectral bound": lambda x, z: _excess_norms(network),
        "outliers": lambda x, z: remembering.penalty_for({0: x}),
    }
    optimiser = torch.optim.Adam([*network.parameters(), *decoder.parameters()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=STEPS)
    for rows in torch.randint(len(labels), (STEPS, BATCH)):
        latent, logits = remembering.read({0: pixels[rows]})
        added = sum(penalties[name](pixels[rows], latent) for name in way.split(", "))
        optimiser.zero_grad()
        (functional.cross_entropy(logits, labels[rows]) + added).backward()
        optimiser.step()
        schedule.step()
    return figures(task, network)


def main(data: Path) -> None:
    CACHE.mkdir(exist_ok=True)
    for task in (mlp(data), cnn(data)):
        rows = []
        for way in WAYS:
            runs = [
                kept(f"penalty {task.name} {way} {seed}", partial(measure, task, way, seed))
                for seed in range(SEEDS)
            ]
            rows.append([way, *(f"{100 * share:.1f}" for share in pd.DataFrame(runs).mean())])
        print_table([task.name, "accuracy", *task.unknown], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
