"""Learning from feedback, beside the model as it was and beside a full refit."""

import argparse
import copy
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import oodit
from benchmarks.markdown import print_table

EXAMPLES, DRAWS, NEW_CLASSES = 10, 3, 3


def measured(detector: oodit.Detector, known: Any, unknown: Any) -> list[float]:
    """The AUROC, and the shares of the known and of the unknown inputs that are flagged."""
    scores = [detector.outlier_score(each) for each in (known, unknown)]
    truth = np.repeat([0, 1], [len(each) for each in scores])
    flagged = [np.mean(each > -detector.offset_) for each in scores]
    return [roc_auc_score(truth, np.concatenate(scores)), *flagged]


def cells(figures: Any) -> list[str]:
    return [f"{100 * figures[0]:.2f}", *(f"{share:.1%}" for share in figures[1:])]


def bad_examples(data: Path) -> None:
    """The other unknowns are known rows with one cell moved by three standard deviations."""
    found, random = [], np.random.default_rng(0)
    for folder in sorted((data / "adbench").iterdir()):
        train, known, unknown = (
            np.load(folder / f"{p}.npz")["x"] for p in ("train", "known", "unknown")
        )
        if len(unknown) < 2 * EXAMPLES:
            continue
        old, others = oodit.Detector().fit(train), known.copy()
        spoilt = np.arange(len(known)), random.integers(known.shape[1], size=len(known))
        others[spoilt] += 3 * train.std(axis=0)[spoilt[1]]
        for _ in range(DRAWS):
            given, rest = np.split(random.permutation(unknown), [EXAMPLES])
            new = copy.copy(old).update(unknown=given)
            found.append(
                [[*measured(d, known, rest), d.is_outlier(others).mean()] for d in (old, new)]
            )
    header = [
        f"adbench, mean of {len(found) // DRAWS}",
        "AUROC",
        "false alarms",
        "caught",
        "others caught",
    ]
    before, after = np.mean(found, axis=0)
    print_table(header, [["before", *cells(before)], ["with ten anomalies", *cells(after)]])


def labelled(data: Path, name: str) -> tuple[list[pd.DataFrame], dict[str, str]]:
    parts = [pd.read_csv(data / "tasks" / name / f"{p}.csv") for p in ("train", "known", "unknown")]
    return parts, {"label": "label"} | ({"text": "text"} if name == "clinc150" else {})


def new_classes(data: Path) -> None:
    rows = []
    for name in ("letter", "clinc150"):
        (train, known, unknown), options = labelled(data, name)
        chosen = np.random.default_rng(0).choice(
            sorted(set(train.label)), NEW_CLASSES, replace=False
        )
        is_new, fresh = train.label.isin(chosen), known[known.label.isin(chosen)]
        old = oodit.Detector(**options).fit(train[~is_new])
        for way in ("update", "full refit"):
            start = time.perf_counter()
            if way == "update":
                detector = old.update(train[is_new])
            else:
                detector = oodit.Detector(**options).fit(train)
            seconds, results = time.perf_counter() - start, detector.inspect(fresh)
            own = (
                (results.verdict == "unknown").mean(),
                np.mean(results.prediction == fresh.label.values),
            )
            figures = cells([*measured(detector, known, unknown), *own])
            rows.append([f"{name}, {way}", *figures, f"{seconds:.1f} s"])
    header = [
        "",
        "AUROC",
        "false alarms",
        "caught",
        "new classes: false alarms",
        "accuracy",
        "time",
    ]
    print_table(header, rows)


def false_alarms(data: Path) -> None:
    rows = []
    for name in ("dry-bean", "letter"):
        (train, known, unknown), options = labelled(data, name)
        old = oodit.Detector(**options).fit(train)
        seen, later = known[::2], known[1::2]
        picked = seen[old.is_outlier(seen)]
        ways = {"before": old, "update": copy.copy(old).update(picked)}
        for way, detector in ways.items():
            figures = [*measured(detector, later, unknown), detector.is_outlier(picked).mean()]
            rows.append([f"{name}, {way}", *cells(figures)])
    print_table(["", "AUROC", "false alarms", "caught", "picked inputs flagged"], rows)


def main() -> None:
    groups = {group.__name__: group for group in (bad_examples, new_classes, false_alarms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=groups, default=groups)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.only:
        groups[name](arguments.data)


if __name__ == "__main__":
    main()
