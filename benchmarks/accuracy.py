"""Accuracy without labels, beside NannyML's CBPE and ATC. Needs the peers' environment."""

import argparse
import os
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.isotonic import IsotonicRegression

import oodit
from benchmarks.caching import kept
from benchmarks.markdown import print_table
from benchmarks.shifted_tasks import BATCH, TASKS, drift, picked
from oodit.numerics.ranking import auroc

METHODS = ("no change", "CBPE", "isotonic", "ATC", "oodit")
SPLITS = 10


def cbpe(reference: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], float]:
    """From probabilities to an estimate."""
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"  # or else it reports each call to its makers
    import nannyml

    count = reference.shape[1]
    columns = {str(number): f"p{number}" for number in range(count)}

    def table(probabilities: np.ndarray, **more: np.ndarray) -> pd.DataFrame:
        classes = {"predicted": probabilities.argmax(axis=1)} | more
        classes = {name: each.astype(str) if count > 2 else each for name, each in classes.items()}
        return pd.DataFrame(probabilities, columns=[*columns.values()]).assign(**classes)

    estimator = nannyml.CBPE(
        metrics=["accuracy"],
        y_pred="predicted",
        y_pred_proba=columns if count > 2 else "p1",
        y_true="label",
        problem_type="classification_multiclass" if count > 2 else "classification_binary",
        chunk_number=1,
    ).fit(table(reference, label=labels))

    def estimate(probabilities: np.ndarray) -> float:
        found = estimator.estimate(table(probabilities)).filter(period="analysis").to_df()
        return float(found["accuracy", "value"].iloc[0])

    return estimate


def isotonic(reference: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], float]:
    """CBPE's idea on the highest probability alone, which suits many classes better."""
    curve = IsotonicRegression(out_of_bounds="clip")
    curve.fit(reference.max(axis=1), reference.argmax(axis=1) == labels)
    return lambda probabilities: float(curve.predict(probabilities.max(axis=1)).mean())


def atc(reference: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], float]:
    """Garg et al. (2022), on the highest probability."""
    threshold = np.quantile(reference.max(axis=1), np.mean(reference.argmax(axis=1) != labels))
    return lambda probabilities: float(np.mean(probabilities.max(axis=1) >= threshold))


def shifted(name: str, data: Path) -> list[dict[str, Any]]:
    """One record for each batch."""
    task, found = TASKS[name](data), []
    held, labels = task.reference
    detector = oodit.Detector(network=task.network).fit(*task.train, held, calibration_y=labels)
    reference = detector.class_probabilities(held)
    numbers = reference.columns.get_indexer(labels)
    peers = {"CBPE": cbpe, "isotonic": isotonic, "ATC": atc}
    peers = {peer: fit(reference.to_numpy(), numbers) for peer, fit in peers.items()}
    for title, (inputs, labels) in task.batches.items():
        probabilities = detector.class_probabilities(inputs).to_numpy()
        table, accuracy = detector.inspect(inputs), detector.check(inputs).to_dict()["accuracy"]
        is_right = table.prediction.to_numpy() == labels
        risks = {"confidence": -probabilities.max(axis=1), "risk": table.error_risk.to_numpy()}
        found.append(
            {"task": name, "batch": title, "actual": float(is_right.mean()), **accuracy}
            | {"no change": accuracy["reference"], "oodit": accuracy["estimate"]}
            | {peer: estimate(probabilities) for peer, estimate in peers.items()}
            | {key: auroc(risk[is_right], risk[~is_right]) for key, risk in risks.items()}
        )
    return found


def clean(name: str, data: Path) -> list[dict[str, Any]]:
    """The held-out inputs are dealt anew into a reference and the inputs of clean batches."""
    task, random, found = TASKS[name](data), np.random.default_rng(0), []
    held, labels = task.reference
    detector = oodit.Detector(network=task.network).fit(*task.train, held, calibration_y=labels)
    for _ in range(SPLITS):
        reference, *batches = np.array_split(random.permutation(len(labels))[:8000], 2)
        batches = np.array_split(batches[0], max(4, len(batches[0]) // BATCH))
        detector.recalibrate(picked(held, reference), labels[reference])
        for rows in batches:
            inputs = picked(held, rows)
            found.append(detector.check(inputs, label=labels[rows]).to_dict()["accuracy"])
        inputs, truth = picked(held, np.concatenate(batches)), labels[np.concatenate(batches)]
        table, confidence = (
            detector.inspect(inputs),
            detector.class_probabilities(inputs).max(axis=1),
        )
        is_right = table.prediction.to_numpy() == truth
        for key, risk in (("confidence", -confidence), ("risk", table.error_risk)):
            found[-1][key] = auroc(risk[is_right].to_numpy(), risk[~is_right].to_numpy())
    return [{"task": name} | each for each in found]


def _points(shares: Any) -> str:
    return f"{100 * shares.mean():.1f} ({100 * shares.median():.1f})"


def _covered(rows: pd.DataFrame) -> str:
    return f"{rows.actual.between(rows.low, rows.high).mean():.0%} of {len(rows)}"


def print_errors(title: str, batches: pd.DataFrame) -> None:
    errors = batches[[*METHODS]].sub(batches.actual, axis=0).abs().groupby(batches.task, sort=False)
    rows = [
        [task, *(_points(each[method]) for method in METHODS), _covered(batches.loc[each.index])]
        for task, each in errors
    ]
    means = errors.mean()
    rows.append(["over the tasks", *(_points(means[m]) for m in METHODS), _covered(batches)])
    print_table([title, *METHODS, "inside the interval"], rows)


def print_risks(batches: pd.DataFrame, unshifted: pd.DataFrame) -> None:
    is_mixed = batches.batch.str.contains("%")
    sets = {
        "clean": unshifted,
        "shifted": batches[~is_mixed],
        "a fifth unknown": batches[batches.batch.str.startswith("20%")],
    }
    rows = []
    for task in batches.task.unique():
        means = (100 * s[s.task == task][["confidence", "risk"]].mean() for s in sets.values())
        cells = ["" if each.isna().any() else "{:.1f} / {:.1f}".format(*each) for each in means]
        rows.append([task, *cells, _covered(unshifted[unshifted.task == task])])
    rows.append(["all", "", "", "", _covered(unshifted)])
    print_table(
        ["AUROC: confidence / error_risk", *sets, "clean batches inside the interval"], rows
    )


def print_cost(data: Path) -> None:
    """Of a check beside that of scoring, on electricity's rows drawn again and again."""
    task, rows = drift("electricity", data), []
    held, labels = task.reference
    detector = oodit.Detector(network=task.network).fit(*task.train, held, calibration_y=labels)
    later = pd.concat(x.assign(label=y) for x, y in list(task.batches.values())[:8])
    jobs = {
        "outlier_score": detector.outlier_score,
        "inspect_batches": lambda path: sum(map(len, detector.inspect_batches(path))),
        "check": lambda path: detector.check(path, max_drop=5),
        "check, by day and with labels": lambda path: detector.check(path, by="day", label="label"),
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{count}.parquet" for count in (100_000, 1_000_000)]
        for path in paths:
            drawn = later.sample(int(path.stem), replace=True, random_state=0)
            drawn.assign(day=np.arange(len(drawn)) * 365 // len(drawn)).to_parquet(path)
        seconds, peaks = {}, []
        for name, job in jobs.items():
            job(paths[0])
            start = time.process_time()
            job(paths[1])
            seconds[name] = time.process_time() - start
            rows.append([name, f"{seconds[name] / seconds['outlier_score']:.2f}"])
        for path in paths:
            tracemalloc.start()
            jobs["check"](path)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    print_table(["a million rows", "CPU time, as a multiple"], rows)
    print(f"\nA check's peak memory is {peaks[1] / peaks[0]:.2f} times that for 100,000 rows.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=[*TASKS, "cost"], default=[*TASKS, "cost"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if names := [name for name in arguments.only if name in TASKS]:
        batches, unshifted = (
            pd.DataFrame(
                record
                for name in names
                for record in kept(
                    f"accuracy {job.__name__} {name}", partial(job, name, arguments.data)
                )
            )
            for job in (shifted, clean)
        )
        is_first_half = batches.groupby("task").cumcount() % 2 == 0
        print_errors("the batches that the method was chosen on", batches[is_first_half])
        print_errors("the other batches", batches[~is_first_half])
        print_risks(batches, unshifted)
    if "cost" in arguments.only:
        print_cost(arguments.data)


if __name__ == "__main__":
    main()
