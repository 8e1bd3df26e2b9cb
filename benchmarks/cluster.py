"""Ray with two workers against one, and the bytes that are read. It needs Linux and two idle cores.

    python -m benchmarks.cluster [ROWS]

The default model of a table scores one Parquet file into a folder of parts. Each Ray first scores
a small file, so the time is that of a cluster that is up and has loaded oodit.
"""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import oodit
from benchmarks.markdown import print_table
from benchmarks.sources import write_parquet


def counters() -> dict[str, float]:
    """So far, of this process and of Ray's workers."""
    import psutil  # Ray brings it

    driver, workers = psutil.Process(), []
    for process in driver.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            workers += [process] * "".join(process.cmdline()).startswith("ray::")
    return {
        "wall": time.perf_counter(),
        "driver": sum(driver.cpu_times()[:2]),
        "workers": sum(sum(each.cpu_times()[:2]) for each in workers),
        "read": sum(each.io_counters().read_chars for each in [driver, *workers]),
    }


def measured(workers: int, output: str) -> dict[str, float]:
    start = time.perf_counter()
    detector = oodit.load("m", engine="ray", threads=workers)
    detector.inspect_to(f"warm-{workers}/", *["small.parquet"] * 8)
    before = counters()
    detector.inspect_to(output, "rows.parquet")
    spent = {name: value - before[name] for name, value in counters().items()}
    sys.modules["ray"].shutdown()
    return spent | {"start": before["wall"] - start}


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_600_000
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        oodit.Detector().fit(write_parquet("known.parquet", 2000, seed=0)).save("m")
        write_parquet("small.parquet", 4000, seed=2)
        size, found = os.path.getsize(write_parquet("rows.parquet", rows)), {}
        for workers in (1, 2):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                found[workers] = fresh.submit(measured, workers, f"out-{workers}/").result()
        assert pd.read_parquet("out-1").equals(pd.read_parquet("out-2"))
        written = sum(path.stat().st_size for path in Path("out-2").iterdir())
    print_table(
        ["workers", "start", "time", "speed", "workers' CPU", "driver's CPU", "bytes read"],
        (
            [
                workers,
                *(f"{spent[name]:.1f} s" for name in ("start", "wall")),
                f"{found[1]['wall'] / spent['wall']:.2f}x",
                *(f"{spent[name]:.2f} s" for name in ("workers", "driver")),
                f"{spent['read'] / size:.2f}x",
            ]
            for workers, spent in found.items()
        ),
    )
    print(f"\n{rows:,} rows: {size / rows:.0f} bytes each in, and {written / rows:.0f} out.")


if __name__ == "__main__":
    main()
