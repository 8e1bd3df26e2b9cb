"""On a real Ray, started on loopback by the code under test."""

import io
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, photo_folder
from sensors import cut, sensors

from oodit import Detector, load

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")]

#: From Python, on one private Ray. Its workers die at the points that `fatal` names, once each.
KILLING = """
import contextlib, os, signal
import pandas as pd, ray, psutil  # Ray brings psutil
import oodit
from oodit.engines import ray_engine

folder = os.getcwd()

def fatal(point):
    if not os.path.exists(mark := f"{folder}/killed-{point}"):
        open(mark, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)

def dying(name, stored, shard, device):
    from oodit.engines.ray_engine import run_shard
    from oodit.report import result_files

    def half_written(tables, path, examples, write=result_files.write_parquet):
        if path.name == "part-000001.parquet":
            path.write_bytes(b"PAR1")
            fatal("writing")
        write(tables, path, examples)

    result_files.write_parquet = half_written
    for count, message in enumerate(run_shard(name, stored, shard, device)):
        if count == 2 and shard.place == 2:
            fatal("scoring")
        yield message

ray_engine.run_shard = dying
detector, data = oodit.load("m", engine="ray", threads=2), ["a.csv", "empty.npy", "b.npy"]
detector.inspect_batches(*data, fdr=0.2).whole().to_pickle("table.pickle")
detector.inspect_to("parts/", *data)
pd.to_pickle(detector.check(*data).to_dict(), "check.pickle")
try:
    detector.inspect_to("refused/", "b.npy", "wide.npy")
except oodit.InputError as error:
    print(error)

listening = []
for process in psutil.Process().children(recursive=True):
    with contextlib.suppress(psutil.NoSuchProcess):
        listening += [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
assert listening and {*listening} <= {"127.0.0.1", "::ffff:127.0.0.1"}, listening
"""
#: Starts a cluster, and runs command lines against it from other processes.
JOINING = """
import subprocess, sys
from oodit.core import runtime
from oodit.engines.ray_cluster import connected

with runtime.using(threads=2):
    ray = connected(None)
address = ray.get_runtime_context().gcs_address
assert address.startswith("127.0.0.1:")
for line in sys.argv[1:]:
    command = [sys.executable, "-m", "oodit", *line.split(), "--ray-address", address]
    subprocess.run(command, check=True)
assert ray.get(ray.remote(lambda: 7).remote()) == 7, "the user's cluster must be left running"
"""


def run(script, *arguments, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    environment |= settings | {"RAY_USAGE_STATS_ENABLED": "0"}
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment)
    assert done.returncode == 0, done.stderr
    assert "deprecated" not in done.stderr
    return done


def test_a_killed_worker_loses_and_doubles_no_row(cli):
    (detector := Detector(["raw:mahalanobis"]).fit(blobs(400)[0])).save("m")
    np.save("b.npy", blobs(26_000, seed=1)[0])
    np.save("empty.npy", np.zeros((0, 6)))
    np.save("wide.npy", np.zeros((5, 7)))
    pd.DataFrame(blobs(3000, seed=2)[0] + 3).to_csv("a.csv", index=False)
    (printed,) = run(KILLING).stdout.splitlines()  # and nothing of Ray's
    assert printed.startswith("wide.npy")
    assert {path.name for path in Path().glob("killed-*")} == {"killed-scoring", "killed-writing"}
    assert not [*Path().glob("refused"), *Path().glob(".oodit*")]

    data = ["a.csv", "empty.npy", "b.npy"]
    expected = detector.inspect_batches(*data, fdr=0.2).whole()
    assert (expected.verdict == "unknown").sum() > 1000
    pd.testing.assert_frame_equal(pd.read_pickle("table.pickle"), expected)
    detector.inspect_to("alone.parquet", *data)
    pd.testing.assert_frame_equal(pd.read_parquet("parts"), pd.read_parquet("alone.parquet"))
    assert pd.read_pickle("check.pickle") == load("m").check(*data).to_dict()


def test_joining_a_cluster_for_photos_and_a_series(cli):
    photo_folder(Path("photos"), 128)
    Detector(["pca:residual"]).fit("photos").save("alone")
    train, later = cut(sensors(18_500), 1000)
    Detector(["errors:extremes"], time="time").fit(train).save("series")
    later.to_parquet("all.parquet")
    later[:17_000].to_parquet("a.parquet")
    later[17_000:].to_parquet("b.parquet")
    done = run(
        JOINING,
        "fit photos --view pca:residual -o m",
        "score m photos --maps maps -o photos.csv",
        "score series a.parquet b.parquet",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # those that join stay on loopback too
    )
    assert "holds most of the training inputs" in done.stderr
    expected = cli("score alone photos").table
    pd.testing.assert_frame_equal(pd.read_csv("photos.csv"), expected, rtol=1e-4)
    assert len(list(Path("maps").rglob("*.png"))) == 128
    table = pd.read_csv(io.StringIO(done.stdout[done.stdout.index("id,verdict") :]))
    columns = ["score", "reason", "episode"]
    pd.testing.assert_frame_equal(table[columns], cli("score series all.parquet").table[columns])
