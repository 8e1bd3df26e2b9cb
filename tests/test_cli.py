import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, digits, write_idx
from sklearn.metrics import roc_auc_score

import oodit
from oodit.pipeline import results

X, y = blobs(300)
NEW = np.vstack([blobs(60, seed=1)[0], blobs(20, seed=2)[0] + 5])


@pytest.fixture
def model(cli):
    np.savez("train.npz", x=X, y=y)
    np.save("new.npy", NEW)
    assert "columns of measurements" in cli("fit train.npz -o m").out
    return oodit.load("m")


def test_the_main_job_on_idx_files(cli):
    data = digits(images=True)
    for name, array in data._asdict().items():
        write_idx(Path(f"{name}-idx3-ubyte" + ".gz" * (name != "known")), array)
    fitted = cli(
        "fit train-idx3-ubyte.gz --label-file labels-idx3-ubyte.gz -o m",
        "--view autoencoder:forest-entropy --architecture mlp",
    )
    assert "autoencoder(architecture=mlp):forest-entropy" in fitted.out
    arguments = "evaluate m --known known-idx3-ubyte --unknown unknown-idx3-ubyte.gz"
    report = json.loads(cli(arguments, "--label-file known_labels-idx3-ubyte.gz --json").out)
    table = cli("score m known-idx3-ubyte unknown-idx3-ubyte.gz").table
    unknown = table.source == "unknown-idx3-ubyte.gz"
    area = report["unknown"]["unknown-idx3-ubyte.gz"]["auroc"]
    assert area == pytest.approx(roc_auc_score(unknown, table.score))
    assert area > 0.9
    flagged = table.verdict[~unknown] == "unknown"
    assert report["false_alarm_rate"] == flagged.mean() < 0.12
    assert report["false_alarm_rate_by_class"]["3"] == flagged[data.known_labels == 3].mean()
    assert f"{area:.4f}" in cli(arguments).out


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_each_output_format_holds_the_table_of_the_api(cli, model, suffix):
    assert cli(f"score m new.npy -o out.{suffix}").out == ""
    readers = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "jsonl": lambda f: pd.read_json(f, lines=True),
    }
    table, expected = readers[suffix](f"out.{suffix}"), model.inspect("new.npy")
    assert list(table) == list(expected)
    np.testing.assert_allclose(table.score, expected.score, rtol=1e-12)
    for column in ("id", "verdict", "prediction", "source"):
        assert list(table[column]) == list(expected[column])


def test_fdr_spans_all_the_sources(cli, model):
    np.save("a.npy", NEW[:60])
    np.save("b.npy", NEW[60:])
    table = cli("score m a.npy b.npy --fdr 0.1").table
    assert list(table.verdict) == list(model.inspect(NEW, fdr=0.1).verdict)
    assert list(table.id) == [*range(60), *range(20)]
    assert table.reason[table.verdict == "known"].isna().all()


def test_array_files_in_any_layout_and_in_many_chunks(cli, model):
    many = blobs(17_000, seed=3)[0]
    np.save("f.npy", np.asfortranarray(many.astype(">f8")))
    np.savez_compressed("only.npz", many)
    expected = model.outlier_score(many)
    for name in ("f.npy", "only.npz"):
        table = model.inspect(name)
        np.testing.assert_allclose(table.score, expected)
        assert list(table.id) == list(range(17_000))


def test_no_inputs_give_a_header(cli, model):
    np.save("none.npy", NEW[:0])
    assert cli("score m none.npy --fdr 0.1").out == ",".join(results.COLUMNS) + "\n"
    cli("score m none.npy -o out.parquet")
    assert pd.read_parquet("out.parquet").shape == (0, 10)


def test_a_terminal_gets_a_short_table(cli, model, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    printed = cli("score m new.npy").out
    assert "The strangest inputs" in printed
    assert len(printed.splitlines()) < 70


def test_recalibrate_info_and_methods(cli, model):
    cli("recalibrate m new.npy -o n")
    before, after = (json.loads(cli("info --json", name).out) for name in "mn")
    assert (before["n_calibration"], after["n_calibration"]) == (300, 80)
    assert after["smallest_p_value"] == 1 / 81
    assert "approximate" in cli("info m").out
    assert "training inputs themselves" in cli("info m").out
    scorers = {entry["name"]: entry for entry in json.loads(cli("methods --json").out)["scorers"]}
    assert scorers["forest-entropy"]["needs"] == ["labels"]
    assert scorers["knn"]["options"]["k"]["default"] == 5
    assert "posterior-network" in cli("methods").out


@pytest.mark.parametrize("header", ["", "class\r\n"])
def test_a_label_file_of_lines(cli, header):
    np.save("x.npy", X)
    Path("y.csv").write_text(header + "".join(f"kind {label}\r\n" for label in y), "utf-8-sig")
    cli("fit x.npy --label-file y.csv -o m")
    assert oodit.load("m").info()["classes"] == ["kind 0", "kind 1", "kind 2"]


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
    np.save("narrow.npy", NEW[:, :2])
    np.save("objects.npy", np.array([{}, {}]), allow_pickle=True)
    np.savez("two.npz", a=NEW, b=NEW)
    Path("cut.npy").write_bytes(Path("new.npy").read_bytes()[:900])
    Path("cut.gz").write_bytes(write_idx(Path("whole.gz"), np.abs(X * 9)).read_bytes()[:900])
    outcome = cli(line)
    outcome.refused(*words)
    assert outcome.out == ""


@pytest.mark.parametrize("output", ["train.npz", "absent/m", "."])
def test_a_bad_output_is_refused_before_the_work(cli, model, output, monkeypatch):
    monkeypatch.setattr(oodit.Detector, "fit", lambda *_: pytest.fail("the work began"))
    cli("fit train.npz -o", output).refused(output)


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


def test_the_program_itself(cli, model):
    def run(*words):
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)

    imported = run("-X", "importtime", "-m", "oodit", "--help").stderr
    assert not any(f" {heavy}\n" in imported for heavy in ("numpy", "torch", "pandas", "rich"))
    table = pd.read_csv(io.StringIO(run("-m", "oodit", "score", "m", "new.npy").stdout))
    np.testing.assert_allclose(table.score, model.outlier_score(NEW))


def test_the_demo(cli):
    outcome = cli("demo -o shown")
    assert "real false-alarm rate" in outcome.out
    assert {"scores.html", "audit.html"} <= {path.name for path in Path("shown").iterdir()}
    table = cli("score shown/digits.oodit shown/new.npy").table
    assert list(table.verdict) == list(pd.read_csv("shown/scores.csv").verdict)
    assert 0.55 < (table.verdict == "unknown").mean() < 0.7  # 65% are digits that it never saw
