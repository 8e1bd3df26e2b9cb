"""Every scorer on every trained representation: MNIST against Fashion-MNIST, on a subset."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.caching import kept
from benchmarks.markdown import print_table
from benchmarks.tasks import idx
from oodit.core import Batch
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.representations.baseline import TimeRepresentation
from oodit.methods.scorers import SCORERS
from oodit.numerics.ranking import auroc

TRAINING, TEST = 5000, 1000
#: Made for a large classifier's last layer, or for a pretrained embedding.
LEFT_OUT = ("gen", "react", "ash", "scale", "nnguide", "fdbd", "relative-mahalanobis", "logistic")


def column(name: str, train: Batch, labels: np.ndarray, sides: list[Batch]) -> dict[str, float]:
    representation = REPRESENTATIONS.build(name, {"architecture": "mlp"})
    representation.fit(train, labels, 0)
    training, *encoded = map(representation.encode, [train, *sides])
    found = {}
    for scorer in (SCORERS.build(name) for name in SCORERS.names() if name not in LEFT_OUT):
        if scorer.needs <= representation.gives | {"labels"}:
            scorer.fit(training, labels, 0)
            found[scorer.name] = auroc(*map(scorer.score, encoded))
    return found


def main(data: Path) -> None:
    def batch(images: np.ndarray) -> Batch:
        return Batch(images[:, None] / np.float32(255))

    images, labels = (part[:TRAINING] for part in idx(data, "mnist", "train"))
    sides = [batch(idx(data, name, "t10k")[0][:TEST]) for name in ("mnist", "fashion-mnist")]
    names = [name for name in REPRESENTATIONS.names() if not REPRESENTATIONS[name].frozen]
    names = [name for name in names if not issubclass(REPRESENTATIONS[name], TimeRepresentation)]
    columns = [
        kept(f"grid {n}", partial(column, n, batch(images), labels.astype(int), sides))
        for n in names
    ]
    table = 100 * np.array(
        [[found.get(scorer, np.nan) for found in columns] for scorer in SCORERS.names()]
    )
    rows = zip(SCORERS.names(), table, strict=True)
    print_table(
        ["", *names], [[s, *("" if np.isnan(a) else f"{a:.1f}" for a in row)] for s, row in rows]
    )
    full = table[~np.isnan(table).any(axis=1)]
    print(f"\nOver the {len(full)} scorers that run everywhere, the share of the variance due to:")
    for axis, cause in enumerate(("the representation", "the scorer")):
        print(f"  {cause}: {full.mean(axis=axis).var() / full.var():.0%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
