"""Faults in one data set, beside PyOD and cleanlab. Needs the peers' environment."""

import argparse
import io
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler, normalize

import oodit
from benchmarks.caching import cache_embeddings
from benchmarks.markdown import print_table
from benchmarks.tables import contaminated_sets
from oodit.fitting.settings import Settings
from oodit.jobs.scan.inputs import Inputs

WRONG_SHARE, COPIED_PHOTOS = 0.08, 60


def business_sets(data: Path) -> Iterator[tuple[Any, Any]]:
    """Up to 1,500 clean rows, and anomalies that make up at most 5% with them."""
    for table in map(np.load, sorted((data / "oddbench").glob("*.npz"))):
        clean = np.random.default_rng(0).permutation(table["train"])[:1500]
        yield clean, table["hidden"][: round(len(clean) / 19)]


def outlier_figures(clean: Any, anomalies: Any) -> list[float]:
    from pyod.models.iforest import IForest
    from pyod.models.knn import KNN

    X = np.concatenate([clean, anomalies])
    order = np.random.default_rng(0).permutation(len(X))
    X, truth = X[order], order >= len(clean)
    rows, standard = oodit.scan(X).rows, StandardScaler().fit_transform(X)
    peers = (peer.fit(standard).decision_scores_ for peer in (IForest(random_state=0), KNN()))
    areas = [roc_auc_score(truth, scores) for scores in (rows.score, *peers)]
    flagged = (rows.verdict == "unknown").to_numpy()
    ceiling = np.mean(rows.score[truth] > np.quantile(rows.score[~truth], 0.99))
    alone = oodit.scan(np.random.default_rng(0).permutation(clean)).rows.verdict == "unknown"
    return [*areas, ceiling, flagged[truth].mean(), flagged[~truth].mean(), alone.mean()]


def outliers(data: Path) -> None:
    """The rule for flags was chosen on every other set, from the first."""
    rows = []
    for name, sets in (("ADBench", contaminated_sets), ("OddBench", business_sets)):
        found = 100 * np.array([outlier_figures(*each[:2]) for each in sets(data)])
        for half, part in (("chosen on", found[::2]), ("held back", found[1::2])):
            cells = [f"{mean:.1f}" for mean in part.mean(axis=0)]
            cells[-1] += f" ({np.median(part[:, -1]):.1f}, {part[:, -1].max():.1f})"
            rows.append([f"{name}, {half}", *cells])
    flags = ["anomalies flagged", "others flagged", "flagged if clean (median, most)"]
    print_table(["", "oodit", "IsolationForest", "k-NN", "above 99% of others", *flags], rows)


def labelled_sets(data: Path) -> Iterator[tuple[str, Any, np.ndarray, dict[str, str]]]:
    """Each one's name, inputs, labels and options."""
    for name, options in (("letter", {}), ("clinc150", {"text": "text"})):
        table = pd.read_csv(data / "tasks" / name / "train.csv")
        yield name, table, table.pop("label").to_numpy(), options
    cifar = np.load(data / "tasks/cifar/train.npz")
    yield "cifar", cifar["x"], cifar["y"], {}


def embedded(X: Any, options: dict[str, str]) -> np.ndarray:
    """By oodit's backbone, or else as standardised columns."""
    settings = Settings.of(oodit.Detector(**options), X, None, None)
    batch = next(Inputs.read({"": X}, settings)).training.batch
    encodings = [encoding.latent for encoding in batch.encodings.values()]
    return normalize(encodings[0]) if encodings else StandardScaler().fit_transform(batch.values)


def held_out(model: Any, Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    order = np.random.default_rng(0).permutation(len(Z))
    found = cross_val_predict(model, Z[order], labels[order], method="predict_proba")
    return found[np.argsort(order)]


def with_wrong_labels(Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Some move to the class that a linear model most often confuses theirs with."""
    probabilities = held_out(LogisticRegression(C=10, max_iter=300), Z, labels)
    confusion = pd.DataFrame(probabilities).groupby(labels).mean().to_numpy(copy=True)
    np.fill_diagonal(confusion, 0)
    is_moved = np.random.default_rng(0).random(len(labels)) < WRONG_SHARE
    return np.where(is_moved, confusion.argmax(axis=1)[labels], labels)


def cleanlab_scores(Z: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    """From the features alone, and from the probabilities of two classifiers."""
    from cleanlab import Datalab

    models = (
        LogisticRegression(C=10, max_iter=300),
        RandomForestClassifier(n_jobs=2, random_state=0),
    )
    for given in ({"features": Z}, *({"pred_probs": held_out(m, Z, labels)} for m in models)):
        lab = Datalab({"y": labels}, label_name="y", verbosity=0)
        lab.find_issues(**given, issue_types={"label": {}})
        yield -lab.get_issues("label").label_score.to_numpy()


def label_rows(data: Path) -> Iterator[list[str]]:
    for name, X, names, options in labelled_sets(data):
        Z, right = embedded(X, options), np.unique(names, return_inverse=True)[1]
        given = with_wrong_labels(Z, right)
        is_wrong, report = given != right, oodit.scan(X, given, **options)
        scores = (report.rows.label_score, *cleanlab_scores(Z, given))
        restored = np.mean(report.rows.suggested_label[is_wrong] == right[is_wrong])
        estimate = f"{report.to_dict()['estimated_wrong_labels']:,} of {is_wrong.sum():,}"
        precisions = (f"{100 * average_precision_score(is_wrong, each):.1f}" for each in scores)
        yield [name, *precisions, estimate, f"{restored:.0%}"]


def labels(data: Path) -> None:
    peers = [f"cleanlab, {name}" for name in ("features", "logistic", "forest")]
    print_table(["average precision", "oodit", *peers, "estimate", "put right"], label_rows(data))


def near_copy(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Resized to between a half and twice its size, and saved as a JPEG of quality 50 to 90."""
    factor = random.uniform(max(0.5, 28 / min(image.size)), 2)
    resized = image.resize([round(side * factor) for side in image.size])
    resized.save(file := io.BytesIO(), "jpeg", quality=int(random.integers(50, 91)))
    return Image.open(file)


def copies(data: Path) -> None:
    found, random = [], np.random.default_rng(0)
    sets = {"cifar": list(map(Image.fromarray, np.load(data / "tasks/cifar/train.npz")["x"]))}
    for folder in (data / name for name in ("tasks/steel", "defects/bottle", "defects/grid")):
        files = sorted((folder / "train").rglob("*.jpg"))
        sets[folder.name] = [Image.open(file).copy() for file in files]
    for name, photos in sets.items():
        chosen = random.choice(len(photos), COPIED_PHOTOS, replace=False)
        made = [near_copy(photos[place], random) for place in chosen]
        # The views have no say in what is a copy.
        originals = oodit.scan(photos + made, views="pca:knn").rows.duplicate_of
        shares = originals[len(photos) :].notna(), originals[: len(photos)].notna()
        found.append([name, *(f"{share.mean():.1%}" for share in shares)])
    print_table(["near copies", "found", "others accused"], found)


def hospital(data: Path) -> None:
    dirty, clean = (data / "dirty/hospital" / f"{name}.csv" for name in ("dirty", "clean"))
    cells = [pd.read_csv(file, dtype=str, keep_default_na=False) for file in (dirty, clean)]
    truth = (cells[0] != cells[1]).any(axis=1)
    flagged = oodit.scan(dirty).rows.verdict == "unknown"
    shares = f1_score(truth, flagged), truth[flagged].mean(), flagged[truth].mean()
    print_table(["hospital, F1", "precision", "recall"], [[f"{share:.2f}" for share in shares]])


def clean(data: Path) -> None:
    tables = ("penguins", "dry-bean", "letter", "clinc150")
    sets = [(data / "tasks" / name / "train.csv", {"label": "label"}) for name in tables]
    sets += [(data / "tasks" / name, {}) for name in ("cifar/train.npz", "steel/train")]
    sets += [(data / "cells" / name / "train.csv", {}) for name in ("taxis", "diamonds")]
    sets += [(data / "dirty/hospital/clean.csv", {})]
    keys, rows = ("n", "n_outliers", "n_wrong_labels", "n_duplicates"), []
    for path, options in sets:
        found = oodit.scan(path, **options).to_dict()
        rows.append(
            [path.parent.name, *("" if found[k] is None else f"{found[k]:,}" for k in keys)]
        )
    print_table(["as published", "inputs", "outliers", "wrong labels", "duplicates"], rows)


def scale(data: Path) -> None:
    random, seconds = np.random.default_rng(0), {}
    centres = 3 * random.normal(size=(5, 16))
    for rows in (100, 1000, 10_000, 100_000, 1_000_000):  # the first compiles
        classes = random.integers(5, size=rows)
        table = pd.DataFrame((centres[classes] + random.normal(size=(rows, 16))).round(3))
        start = time.perf_counter()
        oodit.scan(table, classes)
        seconds[f"{rows:,} rows"] = f"{time.perf_counter() - start:.1f} s"
    print_table(list(seconds)[1:], [list(seconds.values())[1:]])


def main() -> None:
    groups = {group.__name__: group for group in (outliers, labels, copies, hospital, clean, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=groups, default=groups)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cache_embeddings()
    for name in arguments.only:
        groups[name](arguments.data)


if __name__ == "__main__":
    main()
