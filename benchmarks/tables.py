"""Tables as they arrive: business data, one wrong cell, and anomalies in the training data."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import oodit
from benchmarks.markdown import print_table
from benchmarks.peers import pyod_named

PEERS = ("KNN", "LOF", "IForest")
MORE_PEERS = (*PEERS, "OCSVM", "GMM", "ECOD", "HBOS")
SHARE = 0.05


def auroc(known: Any, unknown: Any) -> float:
    truth = [0] * len(known) + [1] * len(unknown)
    return 100 * float(roc_auc_score(truth, np.concatenate([known, unknown])))


def peer_aurocs(train: Any, known: Any, unknown: Any, peers: Sequence[str] = PEERS) -> list[float]:
    """On standardised numbers and one-hot categories."""
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(pd.DataFrame(train))
    train, known, unknown = (columns.transform(pd.DataFrame(x)) for x in (train, known, unknown))
    np.random.seed(0)
    scorers = (pyod_named(name)(train, None)[0] for name in peers)
    return [auroc(score(known), score(unknown)) for score in scorers]


def our_figures(detector: oodit.Detector, known: Any, unknown: Any) -> list[float]:
    """The AUROC, and the percentages of known and of unknown rows that are flagged."""
    scores = [detector.outlier_score(x) for x in (known, unknown)]
    return [auroc(*scores), *(100 * np.mean(s > -detector.offset_) for s in scores)]


def business_tables(data: Path) -> Iterator[list[str]]:
    """The default was chosen on every other table, from the first."""
    for name, parts in (("clean", ["train"]), ("dirty", ["train", "hidden"])):
        found = []
        for table in map(np.load, sorted((data / "oddbench").glob("*.npz"))):
            train = np.random.default_rng(0).permutation(np.concatenate([table[p] for p in parts]))
            tests = table["known"], table["unknown"]
            ours = our_figures(oodit.Detector().fit(train), *tests)
            found.append([*ours, *peer_aurocs(train, *tests, MORE_PEERS)])
        for half, rows in (("all", found), ("chosen on", found[::2]), ("held back", found[1::2])):
            means, medians = np.mean(rows, axis=0), np.median(rows, axis=0)
            ours = [f"{means[0]:.1f} ({medians[0]:.1f})", f"{means[1]:.1f}%", f"{means[2]:.0f}%"]
            yield [f"{name}, {half}", *ours, *(f"{area:.1f}" for area in means[3:])]


def wrong_cells(data: Path) -> Iterator[list[str]]:
    for folder in sorted((data / "cells").iterdir()):
        files = [folder / f"{part}.csv" for part in ("train", "known", "unknown")]
        detector = oodit.Detector().fit(files[0])
        known, unknown = map(detector.inspect, files[1:])
        flagged = unknown.verdict == "unknown"
        is_right = unknown.column == pd.read_csv(folder / "changed.csv").column
        shares = (known.verdict == "unknown", flagged, is_right[flagged])
        areas = [auroc(known.score, unknown.score), *peer_aurocs(*map(pd.read_csv, files))]
        yield [folder.name, *(f"{a:.1f}" for a in areas), *(f"{s.mean():.1%}" for s in shares)]


def contaminated_sets(data: Path) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Up to 1,500 clean rows; anomalies that make up 5% with them; known rows; other anomalies."""
    for folder in sorted((data / "adbench").iterdir()):
        train, known, unknown = (
            np.load(folder / f"{p}.npz")["x"] for p in ("train", "known", "unknown")
        )
        if len(unknown) >= 30:
            random = np.random.default_rng(0)
            train, unknown = random.permutation(train)[:1500], random.permutation(unknown)
            count = min(round(len(train) * SHARE / (1 - SHARE)), len(unknown) // 2)
            yield train, unknown[:count], known, unknown[count:]


def contamination(data: Path) -> Iterator[list[str]]:
    for name, is_dirty in (("clean", False), ("with 5% anomalies", True)):
        found = []
        for clean, anomalies, known, unknown in contaminated_sets(data):
            train = np.concatenate([clean, anomalies]) if is_dirty else clean
            train = np.random.default_rng(0).permutation(train)
            row = peer_aurocs(train, known, unknown)
            for share in (None, SHARE):
                detector = oodit.Detector(contamination=share).fit(train)
                row += our_figures(detector, known, unknown)
            found.append(row)
        means = np.mean(found, axis=0)
        ours = [f"{a:.1f}; {b:.1f}%, {c:.0f}%" for a, b, c in means[len(PEERS) :].reshape(2, 3)]
        yield [name, *ours, *(f"{area:.1f}" for area in means[: len(PEERS)])]


def many_categories(data: Path) -> Iterator[list[str]]:
    codes = np.random.default_rng(0).integers(30, size=(1000, 200))
    table = pd.DataFrame(codes).map("v{}".format).add_prefix("c")
    oodit.Detector().fit(table.iloc[:50, :20])  # so that compiling is not timed
    start = time.perf_counter()
    detector = oodit.Detector().fit(table)
    seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        detector.save(path := Path(folder) / "model")
        yield [f"{seconds:.1f} s", f"{path.stat().st_size / 1e6:.1f} MB"]


def main() -> None:
    peers = [f"PyOD {name}" for name in PEERS]
    headers = {
        business_tables: ["OddBench", "oodit", "false alarms", "caught", *MORE_PEERS],
        wrong_cells: ["", "oodit", *peers, "false alarms", "flagged", "right column"],
        contamination: ["training data", "oodit", "`contamination=0.05`", *peers],
        many_categories: ["1,000 rows of 200 columns of 30 categories: fit", "model"],
    }
    groups = {group.__name__: group for group in headers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=groups, default=groups)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.only:
        print_table(headers[groups[name]], groups[name](arguments.data))


if __name__ == "__main__":
    main()
