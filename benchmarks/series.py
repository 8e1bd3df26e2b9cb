"""Data in time at alpha = 1%, beside a row-wise detector and a matrix profile.

Every row is judged as it is. No score is point-adjusted (Kim et al. 2022).
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

import oodit
from benchmarks.markdown import print_table

ALPHA, WINDOW = 0.01, 48
#: From the training rows and the later ones, to the later ones' scores and flags.
Method = Callable[[pd.DataFrame, pd.DataFrame], tuple[np.ndarray, np.ndarray]]


def ours(**options: str) -> Method:
    def run(train: pd.DataFrame, later: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        if "time" not in options:  # or the fit would see the drift, and make a series after all
            train, later = train.drop(columns="time"), later.drop(columns="time")
        detector = oodit.Detector(alpha=ALPHA, **options).fit(train)
        scores = detector.outlier_score(later)
        return scores, scores > -detector.offset_

    return run


def standardised(train: pd.DataFrame, later: pd.DataFrame) -> list[np.ndarray]:
    train, later = (frame.drop(columns="time").to_numpy(float) for frame in (train, later))
    return [(x - train.mean(axis=0)) / (train.std(axis=0) + 1e-12) for x in (train, later)]


def row_by_row(train: pd.DataFrame, later: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    from pyod.models.knn import KNN

    known, new = standardised(train, later)
    detector = KNN(contamination=ALPHA).fit(known)
    return detector.decision_function(new), detector.predict(new) > 0


def matrix_profile(train: pd.DataFrame, later: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The window that ends at each row, against the first 70% of the training rows, summed over
    the channels. The other 30% set the threshold."""
    import stumpy

    known, new = standardised(train, later)
    cut = int(0.7 * len(known))
    rest = np.concatenate([known[cut - WINDOW + 1 :], new])
    profiles = (
        stumpy.stump(rest[:, c].copy(), WINDOW, known[:cut, c].copy(), ignore_trivial=False)[:, 0]
        for c in range(known.shape[1])
    )
    held, scores = np.split(sum(profiles).astype(float), [len(known) - cut])
    return scores, scores > np.quantile(held, 1 - ALPHA)


def runs(folder: Path, method: Method) -> Iterator[tuple[np.ndarray, ...]]:
    for each in sorted(folder.iterdir()):
        train, later = (pd.read_csv(each / f"{part}.csv") for part in ("train", "later"))
        yield later.pop("anomaly").to_numpy() > 0, *method(train, later)


def row(data: Path, method: Method) -> list[str]:
    skab, nab, calm = (list(runs(data / "series" / n, method)) for n in ("skab", "nab", "calm"))
    areas = [100 * np.mean([roc_auc_score(y, s) for y, s, _ in each]) for each in (skab, nab)]
    truth, _, flags = map(np.concatenate, zip(*skab, strict=True))
    return [
        f"{areas[0]:.1f}",
        f"{f1_score(truth, flags):.2f} at {flags[~truth].mean():.1%}",
        f"{areas[1]:.1f}",
        f"{np.median([flagged[~y].mean() for y, _, flagged in nab]):.1%}",
        f"{calm[0][2].mean():.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    warnings.simplefilter("ignore")
    methods = {
        "**oodit with `--time`**": ours(time="time"),
        "oodit, rows alone": ours(),
        "PyOD KNN, rows alone": row_by_row,
        "stumpy's matrix profile": matrix_profile,
    }
    header = ["", "SKAB", "SKAB, F1 at false alarms", "NAB", "NAB, false alarms", "calm pump"]
    print_table(header, ([name, *row(data, method)] for name, method in methods.items()))


if __name__ == "__main__":
    main()
