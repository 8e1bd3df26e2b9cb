"""Two checks on the default. Run `benchmarks.detection` first: it saves the features."""

import sys
from pathlib import Path

import numpy as np

import oodit
from benchmarks.caching import CACHE
from benchmarks.markdown import print_table
from benchmarks.tasks import idx
from oodit.core import Batch
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.numerics.ranking import auroc


def cost_of_the_reference_bound(data: Path) -> None:
    """On the default's pixel view, which depends on its reference more than the network's do."""
    images, labels = idx(data, "mnist", "train")
    sets = [idx(data, name, "t10k")[0][:4000] for name in ("mnist", "fashion-mnist")]
    sets.append(np.load(data / "not-digits" / "emnist-letters.npz")["x"])
    batches = [Batch(part[:, None] / np.float32(255)) for part in (images, *sets)]
    pca, rows = REPRESENTATIONS.build("pca(latent_dim=64)"), []
    pca.fit(batches[0], None, 0)
    training, *encoded = map(pca.encode, batches)
    for most in (2000, 5000, 20_000, 60_000):
        scorer = SCORERS.build(f"local-knn(max_reference={most})")
        scorer.fit(training, labels.astype(int), 0)
        known, *unknown = map(scorer.score, encoded)
        rows.append([f"{most:,}", *(f"{100 * auroc(known, odd):.2f}" for odd in unknown)])
    print_table(["max_reference", "MNIST > Fashion", "MNIST > EMNIST"], rows)


def false_alarms_when_exchangeable() -> None:
    """Is a high rate the detector's fault, or is `known` drawn unlike `train`? Pool them, and
    deal again."""
    rows = []
    for name, deals in (("cifar", 10), ("clinc150", 3)):
        features = np.load(CACHE / f"{name}.npz")
        pooled, size, rates = (
            np.concatenate([features["train"], features["known"]]),
            len(features["train"]),
            [],
        )
        for dealt in [
            pooled,
            *(np.random.default_rng(seed).permutation(pooled) for seed in range(deals)),
        ]:
            rates.append(oodit.Detector().fit(dealt[:size]).is_outlier(dealt[size:]).mean())
        rows.append([name, f"{rates[0]:.1%}", f"{np.mean(rates[1:]):.1%} over {deals} deals"])
    print_table(["false alarms, without labels", "as published", "dealt at random"], rows)


if __name__ == "__main__":
    cost_of_the_reference_bound(Path(sys.argv[1]))
    false_alarms_when_exchangeable()
