"""Data in time at alpha = 1%, beside plain detectors, PyOD and a matrix profile.

Every row is judged as it is. No score is point-adjusted (Kim et al. 2022).
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

import oodit
from benchmarks.caching import kept
from benchmarks.markdown import print_table

ALPHA, NEAR = 0.01, 100
MEASURES = {"ucr": "found", "kpi": "AP", "servers": "AP", "skab": "AUROC", "nab": "AUROC"}


class Judged(NamedTuple):
    scores: np.ndarray
    flags: np.ndarray
    #: The channel that each flag names.
    columns: np.ndarray | None = None


#: From the training rows and the later ones.
Method = Callable[[pd.DataFrame, pd.DataFrame], Judged]


def ours(train: pd.DataFrame, later: pd.DataFrame) -> Judged:
    table = oodit.Detector(alpha=ALPHA, time="time").fit(train).inspect(later)
    return Judged(
        table.score.to_numpy(), table.verdict.to_numpy() == "unknown", table.column.to_numpy()
    )


def rows_alone(train: pd.DataFrame, later: pd.DataFrame) -> Judged:
    detector = oodit.Detector(alpha=ALPHA).fit(train.drop(columns="time"))
    scores = detector.outlier_score(later.drop(columns="time"))
    return Judged(scores, scores > -detector.offset_)


def plain(
    score: Callable[[np.ndarray, int], np.ndarray], train: pd.DataFrame, later: pd.DataFrame
) -> Judged:
    """`score` learns from the first 70% of the training rows. The others set the threshold."""
    rows = pd.concat([train, later]).drop(columns="time").ffill().bfill().to_numpy(float)
    known, cut = rows[: len(train)], int(0.7 * len(train))
    scores = score((rows - known.mean(axis=0)) / (known.std(axis=0) + 1e-12), cut)
    held, scores = np.split(scores, [len(train) - cut])
    return Judged(scores, scores > np.quantile(held, 1 - ALPHA))


def from_median(rows: np.ndarray, cut: int) -> np.ndarray:
    usual = pd.DataFrame(rows).rolling(60, min_periods=1).median().shift().to_numpy()
    return np.linalg.norm(rows - usual, axis=1)[cut:]


def nearest_rows(rows: np.ndarray, cut: int) -> np.ndarray:
    """What PyOD's KNN computes, through the search that it uses."""
    return NearestNeighbors(n_neighbors=5).fit(rows[:cut]).kneighbors(rows[cut:])[0][:, -1]


def isolation_forest(rows: np.ndarray, cut: int) -> np.ndarray:
    """Of each row beside its change, since PyOD's forest knows nothing of time."""
    from pyod.models.iforest import IForest

    both = np.column_stack([rows, np.diff(rows, axis=0, prepend=rows[:1])])
    return IForest(random_state=0).fit(both[:cut]).decision_function(both[cut:])


def matrix_profile(rows: np.ndarray, cut: int) -> np.ndarray:
    """Of the window that ends at each row, summed over the channels."""
    import stumpy

    profiles = (
        stumpy.stump(each[cut - NEAR + 1 :].copy(), NEAR, each[:cut].copy(), ignore_trivial=False)
        for each in rows.T
    )
    return sum(profile[:, 0] for profile in profiles).astype(float)


METHODS: dict[str, Method] = {
    "oodit": ours,
    "median": partial(plain, from_median),
    "5-NN": partial(plain, nearest_rows),
    "PyOD": partial(plain, isolation_forest),
    "stumpy": partial(plain, matrix_profile),
    "no-time": rows_alone,
}


def read(folder: Path, part: str) -> pd.DataFrame:
    path = next(folder.glob(f"{part}.*"))
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


def measure(folder: Path, method: Method) -> dict[str, Any]:
    later = read(folder, "later")
    truth = later.pop("anomaly").to_numpy() > 0
    judged = method(read(folder, "train"), later)
    found: dict[str, Any] = {"false alarms": float(judged.flags[~truth].mean()), "incidents": []}
    if truth.any():
        found["found"] = float(np.abs(np.flatnonzero(truth) - judged.scores.argmax()).min() <= NEAR)
        found["AP"] = average_precision_score(truth, judged.scores)
        found["AUROC"] = roc_auc_score(truth, judged.scores)
    if (folder / "culprits.csv").exists() and judged.columns is not None:
        for first, last, culprits in pd.read_csv(folder / "culprits.csv").to_numpy():
            named = pd.Series(judged.columns[first : last + 1][judged.flags[first : last + 1]])
            found["incidents"].append(named.mode()[0] in culprits.split() if len(named) else None)
    return found


#: Each moves some of a pump's channels by so many of their standard deviations in training. Its
#: course is a function of the share of the fault that has passed.
FAULTS: dict[str, tuple[str, float, Callable[[np.ndarray], np.ndarray]]] = {
    "the flow sinks slowly": ("Flow", -6, lambda passed: passed),
    "the vibration steps up": ("Accelerometer", 4, np.ones_like),
    "the vibration grows": ("Accelerometer", 10, lambda passed: passed),
    "the water warms up": ("Thermocouple", 20, lambda passed: 1 - np.exp(-4 * passed)),
    "the motor warms slowly": ("Temperature", 20, lambda passed: passed),
}


def made_faults(calm: Path, fault: str, method: Method) -> list[float]:
    """The AUROC in each stretch of the calm run, cut and spoilt as SKAB's own runs are."""
    rows = pd.concat([read(calm, "train"), read(calm, "later").drop(columns="anomaly")])
    (name, size, course), found = FAULTS[fault], []
    truth = (np.arange(700) >= 170) & (np.arange(700) < 570)
    for first in range(0, len(rows) - 1100, 1100):
        train, later = rows[first : first + 400], rows[first + 400 : first + 1100].copy()
        for column in rows.filter(like=name):
            later.loc[truth, column] += size * train[column].std() * course(np.linspace(0, 1, 400))
        found.append(roc_auc_score(truth, method(train, later).scores))
    return found


def fault_cells(calm: Path, fault: str, names: list[str]) -> Iterator[str]:
    for name in names:
        found = kept(f"series {name} {fault}", partial(made_faults, calm, fault, METHODS[name]))
        yield f"{100 * np.mean(found):.1f} ({100 * np.median(found):.1f})"


def cells(family: str, runs: list[dict[str, Any]]) -> list[str]:
    table, incidents = pd.DataFrame(runs), [each for run in runs for each in run["incidents"]]
    flagged = [each for each in incidents if each is not None]
    values = table[MEASURES[family]] if family in MEASURES else None
    return [
        "" if values is None else f"{100 * values.mean():.1f} ({100 * values.median():.1f})",
        f"{table['false alarms'].mean():.1%} ({table['false alarms'].median():.1%})",
        f"{len(flagged) / len(incidents):.0%}, {np.mean(flagged):.0%}" if flagged else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", default=[*MEASURES, "calm"])
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--halves", nargs="*", type=int, default=[0, 1], help="0 chose the default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for family in arguments.only:
        folders = sorted((arguments.data / "series" / family).iterdir())
        for name in arguments.methods:
            for half in arguments.halves[: len(folders)]:
                runs = [
                    kept(
                        f"series {name} {family} {each.name}", partial(measure, each, METHODS[name])
                    )
                    for each in folders[half::2]
                ]
                rows.append([family, name, ("first", "second")[half], *cells(family, runs)])
    header = ["mean (median)", "false alarms", "incidents flagged, and the culprit named"]
    print_table(["family", "method", "half", *header], rows)
    names = [name for name in ("oodit", "no-time") if name in arguments.methods]
    if names and "calm" in arguments.only:
        calm = arguments.data / "series" / "calm" / "pump"
        print()
        print_table(["made fault", *names], ([f, *fault_cells(calm, f, names)] for f in FAULTS))


if __name__ == "__main__":
    main()
