"""Whether classes that a fit never saw come back as groups of flags, beside a plain HDBSCAN."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN

import oodit
from benchmarks.caching import cache_embeddings
from benchmarks.markdown import print_table
from benchmarks.tasks import idx
from oodit.kinds.loading import batches

PURE, SMALLEST = 0.8, 6


class Case(NamedTuple):
    name: str
    detector: oodit.Detector
    known: Any
    #: Each is some inputs, and their classes.
    new: list[tuple[Any, Any]]


def intents(data: Path) -> Case:
    """The fit lacks 40 intents, which come five at a time."""
    train, test = (pd.read_csv(data / "tasks/clinc150" / f"{n}.csv") for n in ("train", "known"))
    hidden = np.random.default_rng(0).permutation(sorted(set(train.label)))[:40]
    train = train[~train.label.isin(hidden)]
    new = (test[test.label.isin(five)] for five in hidden.reshape(-1, 5))
    return Case(
        "CLINC150, five new intents",
        oodit.Detector().fit(list(train.text), train.label.to_numpy(str)),
        test.text[~test.label.isin(hidden)].to_numpy(object),
        [(each.text.to_numpy(object), each.label.to_numpy(str)) for each in new],
    )


def _by_class(name: str, train: Any, y: Any, test: Any, test_y: Any, hidden: Any) -> Case:
    learnt, is_new = ~np.isin(y, hidden), np.isin(test_y, hidden)
    detector = oodit.Detector().fit(train[learnt], y[learnt])
    rows = np.concatenate([np.flatnonzero(test_y == each)[:100] for each in hidden])
    return Case(name, detector, test[~is_new], [(test[rows], test_y[rows])])


def cases(data: Path) -> Iterator[Case]:
    yield intents(data)
    for name in ("dry-bean", "letter"):
        train, test = (pd.read_csv(data / "tasks" / name / f"{n}.csv") for n in ("train", "known"))
        y, test_y = (each.pop("label").to_numpy(str) for each in (train, test))
        hidden = np.unique(y)[1::4]
        yield _by_class(name, train.to_numpy(), y, test.to_numpy(), test_y, hidden)
    images, y = idx(data, "mnist", "train")
    yield _by_class("MNIST", images[:10_000], y[:10_000], *idx(data, "mnist", "t10k"), [6, 7, 8, 9])


def ours(detector: oodit.Detector, batch: Any) -> list[Any]:
    return [group["ids"] for group in oodit.score_report(detector, batch).to_dict()["groups"]]


def plain(detector: oodit.Detector, batch: Any) -> list[Any]:
    """On the flagged inputs, in the representation of the first view."""
    model, rows = detector._fitted, np.flatnonzero(detector.is_outlier(batch))
    key = model.ensemble.views[0].key
    pieces = batches(model.open(batch[rows]), model.kind)
    latent = np.concatenate([model.ensemble.encode(piece)[key].latent for piece in pieces])
    labels = HDBSCAN(SMALLEST, copy=True).fit_predict(latent)
    return [rows[labels == label] for label in range(labels.max() + 1)]


def measure(case: Case, method: Any) -> list[str]:
    found, sizes, false = [], [], []
    for inputs, classes in case.new:
        truth = np.concatenate([np.full(len(case.known), ""), classes.astype(str)])
        groups = method(case.detector, np.concatenate([case.known, inputs]))
        tops = [pd.Series(truth[ids]).value_counts(normalize=True) for ids in groups]
        pure = [
            (top.index[0], ids)
            for top, ids in zip(tops, groups, strict=True)
            if top.iloc[0] >= PURE
        ]
        found.append(len({name for name, _ in pure if name}))
        sizes.append(sum(np.sum(truth[ids] == name) for name, ids in pure if name) / len(classes))
        false.append(sum(not top.index[0] for top in tops))
    return [
        f"{np.mean(found):.1f} of {len(set(case.new[0][1]))}",
        ", ".join(map(str, found)),
        f"{np.mean(sizes):.0%}",
        f"{np.mean(false):.1f}",
        str(len(method(case.detector, case.known))),
    ]


def main(data: Path) -> None:
    cache_embeddings()
    header = ["classes found", "in each batch", "their inputs grouped", "groups of known inputs"]
    rows = [
        [case.name, name, *measure(case, method)]
        for case in cases(data)
        for name, method in (("oodit", ours), ("HDBSCAN", plain))
    ]
    print_table(["", "", *header, "groups in a clean batch"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
