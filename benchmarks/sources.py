"""`oodit score` from a database and from an object store, beside local Parquet.

    python -m benchmarks.sources [postgresql] [s3] [sqlite] [csv] [--rows 1000000 10000000]

The model is the cheapest there is, so that reading counts for as much as it can. The servers are
those of the tests, on loopback. Their work is in the wall time, but not in the CPU time.
"""

import argparse
import contextlib
import hashlib
import io
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv, parquet

from benchmarks.markdown import print_table
from tests import data_servers

WIDTH, PIECE = 7, 100_000
#: A child's peak memory starts at its parent's, so a small process starts the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""
NUMBERS = [f"x{place}" for place in range(WIDTH)]


def pieces(rows: int, seed: int = 1) -> Iterator[pa.Table]:
    """Seven numbers that go together, and a category."""
    random = np.random.default_rng(seed)
    for start in range(0, rows, PIECE):
        count = min(PIECE, rows - start)
        values = (random.normal(size=count) + random.normal(size=(WIDTH, count))).round(4)
        shop = pa.array(["north", "south", "east"]).take(random.integers(3, size=count))
        yield pa.table(dict(zip(NUMBERS, values, strict=True)) | {"shop": shop})


def write_parquet(path: str, rows: int, seed: int = 1) -> str:
    with parquet.ParquetWriter(path, next(pieces(1)).schema) as writer:
        for piece in pieces(rows, seed):
            writer.write_table(piece)
    return path


def stored(where: str, rows: int, stack: contextlib.ExitStack) -> str:
    """The address of those rows."""
    columns = ", ".join(f"{name} double precision" for name in NUMBERS) + ", shop text"
    if where == "s3":
        port = stack.enter_context(data_servers.seaweed())
        os.environ.update(data_servers.s3_environment(port))
        key, client = f"{data_servers.BUCKET}/rows.parquet", data_servers.s3_client(port)
        with open("rows.parquet", "rb") as file, client.open_output_stream(key) as stream:
            stream.upload(file)
        return f"s3://{key}"
    if where == "postgresql":
        import psycopg

        url = stack.enter_context(data_servers.postgres())
        with psycopg.connect(url) as connection:
            connection.execute(f"CREATE UNLOGGED TABLE t ({columns})")
            with connection.cursor().copy("COPY t FROM STDIN (FORMAT csv, FREEZE)") as copy:
                for piece in pieces(rows):
                    csv.write_csv(
                        piece, text := io.BytesIO(), csv.WriteOptions(include_header=False)
                    )
                    copy.write(text.getvalue())
        return url
    if where == "sqlite":
        with sqlite3.connect(name := f"{rows}.sqlite") as connection:
            connection.execute(f"CREATE TABLE t ({columns})")
            for piece in pieces(rows):
                cells = zip(*piece.to_pydict().values(), strict=True)
                connection.executemany(f"INSERT INTO t VALUES ({'?, ' * WIDTH}?)", cells)
        return name
    with csv.CSVWriter("rows.csv", next(pieces(1)).schema) as writer:
        for piece in pieces(rows):
            writer.write_table(piece)
    return "rows.csv"


class Run(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    #: Of the ids, verdicts and scores.
    digest: str


def scored(data: str) -> Run:
    start = time.perf_counter()
    command = [sys.executable, "-m", "oodit", "score", "m", data, "-o", "out.parquet"]
    said = subprocess.check_output([sys.executable, "-c", LAUNCHER, *command, "--threads", "1"])
    cpu, megabytes = map(float, said.split())
    wall, digests = time.perf_counter() - start, [hashlib.sha256() for _ in range(3)]
    with parquet.ParquetFile("out.parquet", pre_buffer=False) as file:
        for batch in file.iter_batches(columns=["id", "score", "verdict"]):
            flags = compute.equal(batch["verdict"], "unknown")
            for digest, column in zip(digests, [batch["id"], batch["score"], flags], strict=True):
                digest.update(column.to_numpy(zero_copy_only=False).tobytes())
    digest = "".join(each.hexdigest() for each in digests)
    return Run(wall, cpu, megabytes, digest)


def lines(sources: list[str], sizes: list[int]) -> Iterator[list[str]]:
    fit = f"fit {write_parquet('known.parquet', 2000, seed=0)} --view raw:mahalanobis -o m"
    subprocess.run([sys.executable, "-m", "oodit", *fit.split()], check=True, capture_output=True)
    for rows in sizes:
        local = scored(write_parquet("rows.parquet", rows))
        for where in ["local Parquet", *sources]:
            with contextlib.ExitStack() as stack:
                run = scored(stored(where, rows, stack)) if where in sources else local
            yield [
                where,
                f"{rows:,}",
                f"{run.wall:.0f} s ({run.wall / local.wall:.2f}x)",
                f"{run.cpu:.0f} s ({run.cpu / local.cpu:.2f}x)",
                f"{run.megabytes:,.0f} MB",
                "the same" if run.digest == local.digest else "DIFFERENT",
            ]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("sources", nargs="*", default=["postgresql", "s3", "sqlite", "csv"])
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000_000, 10_000_000])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        header = ["from", "rows", "wall time", "CPU time", "memory", "results"]
        print_table(header, lines(given.sources, given.rows))


if __name__ == "__main__":
    main()
