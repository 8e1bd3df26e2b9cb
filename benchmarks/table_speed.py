"""Processor time of the default for tables, on one thread, beside IsolationForest and a release."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import oodit
from benchmarks.markdown import print_table

WIDTH, GRAPH_BATCH, GRAPH_ROWS = 20, 256, 4096


def table(rows: int, seed: int) -> pd.DataFrame:
    """Five clusters of correlated columns."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    centres, mixing = 3 * fixed.normal(size=(5, WIDTH)), fixed.normal(size=(WIDTH, WIDTH)) / 3
    noise = random.normal(size=(rows, WIDTH)) @ (mixing + np.eye(WIDTH))
    return pd.DataFrame((centres[random.integers(5, size=rows)] + noise).round(3)).add_prefix("c")


def jobs(rows: int, folder: Path) -> dict[str, Callable[[], Any]]:
    import onnxruntime

    known, small, new = table(20_000, 1), table(2000, 2), table(rows, 3)
    detector, forest = oodit.Detector(threads=1).fit(known), IsolationForest().fit(known)
    new.to_csv(folder / "new.csv", index=False)
    detector.export(folder / "m.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "m.onnx", options)
    few, one, arrays = new[:GRAPH_ROWS], new[:1], oodit.Detector(threads=1).fit(known.to_numpy())
    feed = {end.name: few[end.name].to_numpy(np.float32) for end in session.get_inputs()}
    starts, row = range(0, 4 * GRAPH_BATCH, GRAPH_BATCH), one.to_numpy()
    batches = [{k: v[start : start + GRAPH_BATCH] for k, v in feed.items()} for start in starts]
    return {
        f"scoring {rows:,} rows": lambda: detector.p_value(new),
        "the same from a CSV file": lambda: detector.p_value(folder / "new.csv"),
        "the same by IsolationForest": lambda: forest.score_samples(new),
        "one row of a data frame, 100 times": lambda: [detector.p_value(one) for _ in range(100)],
        "one row of an array, 100 times": lambda: [arrays.p_value(row) for _ in range(100)],
        "fitting 2,000 rows": lambda: oodit.Detector(threads=1).fit(small),
        f"4 batches of {GRAPH_BATCH} in ONNX": lambda: [session.run(["score"], b) for b in batches],
        "the same in Python": lambda: [detector.p_value(few[s : s + GRAPH_BATCH]) for s in starts],
        f"one batch of {len(few):,} in ONNX": lambda: session.run(["score"], feed),
        "that batch in Python": lambda: detector.p_value(few),
    }


def work(rows: int) -> None:
    """Names its jobs, and then times each one that it is asked for."""
    with tempfile.TemporaryDirectory() as folder:
        named = jobs(rows, Path(folder))
        print(json.dumps(list(named)), flush=True)
        for line in sys.stdin:
            start = time.process_time()
            named[line.strip()]()
            print(time.process_time() - start, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="the folder src of an earlier oodit, to take turns with")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        work(arguments.rows)
        return
    command = [sys.executable, "-m", __spec__.name, "--worker", f"--rows={arguments.rows}"]
    workers: list[Any] = []
    for paths in [{}, *([{"PYTHONPATH": arguments.release}] if arguments.release else [])]:
        settings, pipe = os.environ | paths | {"OMP_NUM_THREADS": "1"}, subprocess.PIPE
        workers.append(subprocess.Popen(command, env=settings, stdin=pipe, stdout=pipe, text=True))
        names = json.loads(workers[-1].stdout.readline())

    def seconds(worker: Any, name: str) -> float:
        print(name, file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    times = [[[seconds(each, name) for each in workers] for name in names] for _ in range(3)]
    rows = [
        [name, *(f"{each:.3g} s" for each in row), *(f"{old / row[0]:.1f}x" for old in row[1:])]
        for name, row in zip(names, np.median(times, axis=0), strict=True)
    ]
    print_table(["work", "oodit", "the release", "ratio"][: len(rows[0])], rows)
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
