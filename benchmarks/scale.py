"""Time and peak memory of whole commands, from 100,000 to 1,000,000 rows."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.markdown import print_table

SIZES, WIDTH, CHANNELS, KNOWN_ROWS = (100_000, 1_000_000), 32, 8, 2000


def run(line: str) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "oodit", *line.split()]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, line
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def write_data() -> None:
    import numpy as np
    import pyarrow
    from PIL import Image
    from pyarrow import csv, parquet
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    centres = 3 * random.normal(size=(5, WIDTH))
    for rows in (KNOWN_ROWS, *SIZES):
        labels = random.integers(5, size=rows)
        values = (centres[labels] + random.normal(size=(rows, WIDTH))).round(3).astype(np.float32)
        np.save(f"{rows}.npy", values)
        np.save(f"{rows}-labels.npy", labels)
        table = pyarrow.table({f"c{i}": column for i, column in enumerate(values.T)})
        csv.write_csv(table, f"{rows}.csv")
        parquet.write_table(table, f"{rows}.parquet")
        channels = lfilter([1], [1, -0.8], random.normal(size=(CHANNELS, rows))).round(3)
        times = np.datetime64("2025-01-01T00:00:00") + 60 * np.arange(rows)
        sensors = {"time": times} | {f"c{i}": column for i, column in enumerate(channels)}
        csv.write_csv(pyarrow.table(sensors), f"{rows}-sensors.csv")
        # One flat folder is the hardest to list. Most of its files are links, to spare the disk.
        os.mkdir(f"{rows}-images")
        names = [f"{rows}-images/{number:07}.png" for number in range(KNOWN_ROWS)]
        for name, pixels in zip(names, 128 + 10 * values, strict=False):
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8).reshape(4, -1)).save(name)
        for number in range(KNOWN_ROWS, rows):
            os.link(names[number % KNOWN_ROWS], f"{rows}-images/{number:07}.png")


def rows() -> Iterator[list[str]]:
    run(f"fit {KNOWN_ROWS}.csv -o table.oodit")
    run(f"fit {KNOWN_ROWS}.npy -o vectors.oodit")
    run(f"fit {KNOWN_ROWS}-images -o images.oodit")
    lines = {
        "`score`, .npy, with `--report`": "score vectors.oodit {0}.npy -o out.parquet "
        "--report {0}.html",
        "`score`, Parquet, with `--fdr`": "score table.oodit {0}.parquet -o out.parquet --fdr 0.1",
        "`score`, CSV to CSV": "score table.oodit {0}.csv -o out.csv",
        "`score`, a folder of tiny images": "score images.oodit {0}-images -o out.parquet",
        "`scan`, Parquet": "scan {0}.parquet -o out.parquet",
        "`fit`, CSV": "fit {0}.csv -o large.oodit",
        "`fit`, .npy with labels": "fit {0}.npy --label-file {0}-labels.npy -o large.oodit",
        "`fit`, 8 channels as a plain table": "fit {0}-sensors.csv --ignore time -o plain.oodit",
        "`fit`, 8 channels with `--time`": "fit {0}-sensors.csv --time time -o series.oodit",
        # Their models are those of the last fits, whose references are full.
        "`score`, 8 channels as a plain table": "score plain.oodit {0}-sensors.csv -o out.csv",
        "`score`, 8 channels with `--time`": "score series.oodit {0}-sensors.csv -o out.csv",
    }
    for name, line in lines.items():
        small, large = (run(line.format(size)) for size in SIZES)
        ratios = [f"{after / before:.2f}x" for before, after in zip(small, large, strict=True)]
        yield [
            name,
            *(f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in (small, large)),
            *ratios,
        ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # In a process of its own: a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_data)
        writer.start()
        writer.join()
        print_table(["command", *(f"{size:,} rows" for size in SIZES), "time", "memory"], rows())
        print(
            f"\nThe report on {SIZES[1]:,} rows: "
            f"{Path(f'{SIZES[1]}.html').stat().st_size / 1e6:.2f} MB"
        )


if __name__ == "__main__":
    main()
