"""Section 3.1 and figure 2: does a latent space keep the density of its inputs?"""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from oodit.core import Batch, runtime
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.paper import figures
from oodit.paper.mixtures import Mixture
from oodit.paper.run import Run

_LATENT_DIM = 10
_KDE = f"kde(bandwidth={0.2 * _LATENT_DIM**0.5})"


@dataclass(frozen=True)
class Setting:
    """What the paper leaves open. Training is that of its section 4.1. The noise was then raised
    until the MLP's accuracy fell to the paper's 0.94, before any correlation was computed."""

    mean_scale: float = 0.3
    noise: float = 3.4
    spread_ratio: float = 1.0
    widths: tuple[int, ...] = (64, 32)
    mlp_epochs: int = 4
    autoencoder_epochs: int = 10


VARIANTS: dict[str, dict[str, Any]] = {
    "noise 0.1": {"noise": 0.1},
    "noise 1": {"noise": 1.0},
    "means 0": {"mean_scale": 0.0},
    "means 1": {"mean_scale": 1.0},
    "layers 256, 128": {"widths": (256, 128)},
    "20 epochs each": {"mlp_epochs": 20, "autoencoder_epochs": 20},
    "unequal spread": {"spread_ratio": 1.5},
    "unequal spread, noise 0.1": {"spread_ratio": 1.5, "noise": 0.1},
}


def iterate(setting: Setting, points: int, seed: int, number: int) -> dict[str, float]:
    """Draw a mixture, train both networks, and correlate each latent's density with the truth."""
    random = np.random.default_rng([seed, number])
    mixture = Mixture.draw(random, setting.mean_scale, setting.noise, setting.spread_ratio)
    (train, labels), (test, test_labels) = (mixture.sample(random, points) for _ in range(2))
    whole, signal = mixture.log_densities(test)
    options = {"widths": list(setting.widths), "latent_dim": _LATENT_DIM, "standardise": False}
    found = {}
    for model, name, epochs in (
        ("mlp", "classifier", setting.mlp_epochs),
        ("ae", "autoencoder", setting.autoencoder_epochs),
    ):
        network = REPRESENTATIONS.build(name, options | {"recipe": "paper", "epochs": epochs})
        network.fit(Batch(train), labels, int(random.integers(2**31)))
        density, encoding = SCORERS.build(_KDE), network.encode(Batch(test))
        density.fit(network.encode(Batch(train)), None, seed)
        surprise = density.score(encoding)
        found[f"spearman_{model}"] = float(stats.spearmanr(-whole, surprise).statistic)
        found[f"signal_spearman_{model}"] = float(stats.spearmanr(-signal, surprise).statistic)
        if encoding.logits is not None:
            found["accuracy"] = float(np.mean(encoding.logits.argmax(axis=1) == test_labels))
    return found


def _measure(run: Run, name: str, setting: Setting, iterations: int) -> dict[str, Any]:
    rows = []
    with runtime.progress(f"Density, {name}", iterations) as advance:
        for number in range(iterations):
            step = (setting, run.size.points, run.seed, number)
            rows.append(run.kept("density", repr(step).encode(), partial(iterate, *step)))
            advance(1)
    each = {key: [float(row[key]) for row in rows] for key in rows[0]}
    lead = np.subtract(each["spearman_ae"], each["spearman_mlp"])
    return {
        "setting": asdict(setting),
        "iterations": iterations,
        **{key: float(np.mean(values)) for key, values in each.items()},
        "ae_wins": int(np.sum(lead > 0)),
        "wilcoxon_p": float(stats.wilcoxon(lead).pvalue),
        "each": each,
    }


def run_density(run: Run) -> dict[str, Any]:
    result = _measure(run, "the chosen setting", Setting(), run.size.iterations)
    result["variants"] = {
        name: _measure(run, name, replace(Setting(), **changes), run.size.variant_iterations)
        for name, changes in VARIANTS.items()
    }
    figures.density_correlations(run, result)
    return result
