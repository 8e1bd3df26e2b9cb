import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import MIXED, blobs, write_idx

import oodit

X, y = blobs(300)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("score m absent.npy", ["absent.npy"]),
        ("score absent new.npy", ["absent"]),
        ("score new.npy new.npy", ["not an oodit model"]),
        ("score m narrow.npy", ["narrow.npy", "2 features", "6 features"]),
        ("score m objects.npy", ["objects.npy", "pickle"]),
        ("score m cut.npy", ["cut.npy", "incomplete"]),
        ("score m cut.gz", ["cut.gz", "incomplete"]),
        ("score m two.npz", ["two.npz", "no array named x"]),
        ("score m m", ["Cannot tell what m holds"]),
        ("score m new.npy --alpha 5", ["between 0 and 1"]),
        ("score m new.npy --alpha 0.1 --fdr 0.1", ["not both"]),
        ("score m new.npy -o out.xls", [".parquet"]),
        ("score m new.npy --threads 0", ["threads"]),
        ("score m new.npy --device tpu", ["tpu", "cpu"]),
        ("fit new.npy --label-file train.npz -o n", ["80 labels", "300"]),
        ("fit new.npy --label kind -o n", ["no columns"]),
        ("fit new.npy --kind images -o n", ["Reshape"]),
        ("fit new.npy --calibration narrow.npy -o n", ["narrow.npy"]),
    ],
)
def test_bad_input_exits_2_with_the_cause(cli, model, line, words):
    np.save("narrow.npy", MIXED[:, :2])
    np.save("objects.npy", np.array([{}, {}]), allow_pickle=True)
    np.savez("two.npz", a=MIXED, b=MIXED)
    Path("cut.npy").write_bytes(Path("new.npy").read_bytes()[:900])
    Path("cut.gz").write_bytes(write_idx(Path("whole.gz"), np.abs(X * 9)).read_bytes()[:900])
    outcome = cli(line)
    outcome.refused(*words)
    assert outcome.out == ""


@pytest.mark.parametrize("output", ["train.npz", "absent/m", "."])
def test_a_bad_output_is_refused_before_the_work(cli, model, output, monkeypatch):
    monkeypatch.setattr(oodit.Detector, "fit", lambda *_: pytest.fail("the work began"))
    cli("fit train.npz -o", output).refused(output)


@pytest.mark.slow
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "full")])
@pytest.mark.parametrize("line", ["score m new.npy -o out.csv", "fit train.npz -o m"])
def test_an_interrupted_write_leaves_the_earlier_file(cli, model, monkeypatch, failure, line):
    def fail(descriptor):
        raise failure

    Path("out.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr("os.fsync", fail)
    outcome = cli(line, "--alpha 0.2")
    assert outcome.code == 130 or "No space left" in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.slow
def test_the_program_itself(cli, model):
    def run(*words):
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)

    imported = run("-X", "importtime", "-m", "oodit", "--help").stderr
    assert not any(f" {heavy}\n" in imported for heavy in ("numpy", "torch", "pandas", "rich"))
    table = pd.read_csv(io.StringIO(run("-m", "oodit", "score", "m", "new.npy").stdout))
    np.testing.assert_allclose(table.score, model.outlier_score(MIXED))
