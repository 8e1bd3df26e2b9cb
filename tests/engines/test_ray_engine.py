"""On a real Ray, started on loopback by the code under test."""

import io
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, photo_folder
from sensors import cut, sensors

from oodit import Detector

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")]

#: Runs the command line with workers that count their starts, and of which one dies midway.
CRASHING = """
import os, signal, sys
from oodit.cli.app import main
from oodit.engines import ray_engine

folder = os.getcwd()

class Crashing(ray_engine.Worker):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        open(f"{folder}/started-{os.getpid()}", "x").close()

    def _messages(self, shard):
        is_fatal = self.shards[shard].source.name == "b.npy"
        for count, message in enumerate(super()._messages(shard)):
            if count == 2 and is_fatal and not os.path.exists(f"{folder}/killed"):
                open(f"{folder}/killed", "w").close()
                os.kill(os.getpid(), signal.SIGKILL)
            yield message

ray_engine.Worker = Crashing
main(sys.argv[1:])
"""
#: Starts a cluster, and runs the command line against it from another process.
JOINING = """
import os, subprocess, sys
from oodit.engines.ray_cluster import connected

results = os.dup(1)
with connected(None) as ray:
    address = ray.get_runtime_context().gcs_address
    assert address.startswith("127.0.0.1:")
    command = [sys.executable, "-m", "oodit", *sys.argv[1:], "--ray-address", address]
    subprocess.run(command, stdout=results, check=True)
    assert ray.get(ray.remote(lambda: 7).remote()) == 7, "the user's cluster must be left running"
"""


def run(script, line, warning=""):
    done = subprocess.run(
        [sys.executable, "-c", script, *line.split()], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    assert warning in done.stderr
    assert "deprecated" not in done.stderr
    assert "restart will fail" not in done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


def test_a_killed_worker_loses_and_doubles_no_row(cli):
    Detector(["raw:knn"]).fit(*blobs(400)).save("m")
    np.save("b.npy", blobs(35_000, seed=1)[0])
    np.save("empty.npy", np.zeros((0, 6)))
    pd.DataFrame(blobs(3000, seed=2)[0] + 3).to_csv("a.csv", index=False)
    line = "score m a.csv empty.npy b.npy --fdr 0.2"
    expected, table = cli(line).table, run(CRASHING, f"{line} --engine ray --threads 2")
    assert Path("killed").exists()
    assert 2 <= len(list(Path().glob("started-*"))) <= 3  # once for each worker, and the restart
    assert (expected.verdict == "unknown").sum() > 1000
    pd.testing.assert_frame_equal(table, expected)


def test_joining_a_cluster_to_score_a_folder(cli):
    Detector(["pca:knn"]).fit(photo_folder(Path("new"), 128)).save("m")
    (Path("new") / "zz-broken.jpg").touch()
    table = run(
        JOINING, "score m new --engine ray --maps maps", "holds most of the training inputs"
    )
    pd.testing.assert_frame_equal(table, cli("score m new").table, rtol=1e-4)
    assert len(list(Path("maps").rglob("*.png"))) == 128


def test_a_series_runs_on_through_shards_and_files(cli):
    train, later = cut(sensors(18_500), 1000)
    Detector(time="time").fit(train).save("m")
    later.to_parquet("all.parquet")
    later[:17_000].to_parquet("a.parquet")
    later[17_000:].to_parquet("b.parquet")
    main = "import runpy; runpy.run_module('oodit', run_name='__main__')"
    table = run(main, "score m a.parquet b.parquet --engine ray --threads 3")
    columns = ["score", "reason", "episode"]
    pd.testing.assert_frame_equal(table[columns], cli("score m all.parquet").table[columns])
