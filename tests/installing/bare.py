"""oodit as a wheel without extras, outside the checkout.

`make test-bare` installs that, and names this file. No other run collects it.
"""

import contextlib
import email
import json
import os
import pty
import re
import shlex
import subprocess
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import birds, blobs, photo_folder, sentences
from sensors import cut, sensors

from oodit import Detector

ROOT = Path(__file__).parents[2]
BARE = ROOT / ".venv-bare"
EXAMPLE = re.compile(r"```(python|console)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
#: NumPy's and SciPy's wheels hold the runtime of GCC, whose exception lets any program link it.
GPL = re.compile(
    r"(?<!L)GPL(?!\S* WITH GCC-exception|-\S*-with-GCC-exception)|GNU General Public", re.I
)


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("COLUMNS", "100")


def run(program, *words, code=0, **streams):
    streams = streams or {"capture_output": True}
    done = subprocess.run([BARE / "bin" / program, *words], text=True, timeout=600, **streams)
    assert done.returncode == code, done.stderr
    return done


def command(line, code=0):
    return run("oodit", *shlex.split(line), code=code)


def in_a_terminal(line):
    """What the user sees of both streams."""
    ours, theirs = pty.openpty()
    program = [BARE / "bin" / "oodit", *shlex.split(line)]
    with (
        subprocess.Popen(program, stdout=theirs, stderr=theirs) as process,
        open(ours, "rb") as screen,
    ):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # which is how Linux says that the program has ended
            while piece := screen.read1():
                shown += piece
    assert process.returncode == 0, shown
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode())


def licences(metadata):
    """Where `License` holds whole texts: their title, and the licence of each bundled library."""
    text = metadata.get("License") or ""
    return [
        *metadata.get_all("License-Expression", []),
        *(each for each in metadata.get_all("Classifier", []) if each.startswith("License ::")),
        *text.strip().splitlines()[:2],
        *re.findall(r"^\s*License: (.*)", text, re.MULTILINE),
    ]


def under_the_gpl(metadata):
    return [each for each in licences(metadata) if GPL.search(each)]


def test_the_wheel_brings_no_deep_library_and_nothing_under_the_gpl():
    where = Path(run("python", "-c", "import oodit; print(oodit.__file__)").stdout.strip())
    assert where.is_relative_to(BARE)
    found = {
        each.name.lower(): each.metadata for each in distributions(path=[str(where.parents[1])])
    }
    assert {"oodit", "numpy"} <= found.keys()
    assert not {"torch", "transformers", "zuko"} & found.keys()
    assert [name for name, metadata in found.items() if not licences(metadata)] == []
    assert {name: said for name, each in found.items() if (said := under_the_gpl(each))} == {}


@pytest.mark.parametrize(
    ("field", "is_gpl"),
    [
        ("License-Expression: MIT AND GPL-2.0-or-later", True),
        ("License: AGPLv3", True),
        ("License: GNU GENERAL PUBLIC LICENSE\n  Version 3", True),
        ("License: Copyright\n  and so on\n  Name: x265\n  License: GPL-2.0", True),
        ("Classifier: License :: OSI Approved :: GNU General Public License v2 (GPLv2)", True),
        ("Classifier: License :: OSI Approved :: GNU Lesser General Public License (LGPL)", False),
        ("License: GPL-3.0-or-later WITH GCC-exception-3.1", False),
    ],
)
def test_the_gpl_is_known_in_any_field(field, is_gpl):
    assert bool(under_the_gpl(email.message_from_string(field))) == is_gpl


def test_the_tutorial_runs_and_prints_what_it_shows():
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    examples = EXAMPLE.findall(page)
    assert len(examples) == len(re.findall(r"^```(?!text)\w", page, re.MULTILINE)) > 4
    for language, example, shown in examples:
        if language == "python":
            printed = run("python", "-c", example).stdout
        else:
            line, _, shown = example.partition("\n")
            printed = in_a_terminal(line.removeprefix("$ oodit "))
        lines = (" ".join(line.split()) for line in printed.splitlines())
        for line in shown.splitlines():  # in that order
            assert line == "..." or " ".join(line.split()) in lines, f"{line}\nnot in\n{printed}"


def table():
    sets = birds(300), birds(200, seed=1), birds(100, seed=2).assign(mass_g=9000)
    return "--label species", sets


def series():
    train, later = cut(sensors(1300), 1000)
    return "--time time", (train, later[:200], later[200:].assign(flow=500.0))


def embeddings():
    return "", (blobs(300, 128)[0], blobs(200, 128, seed=1)[0], blobs(100, 128, seed=2)[0] + 5)


def written(name, data):
    if isinstance(data, pd.DataFrame):
        data.to_csv(name := f"{name}.csv", index=False)
    else:
        np.save(name := f"{name}.npy", data)
    return name


@pytest.mark.parametrize(
    ("case", "views"), [(table, "a table"), (series, "rows in time"), (embeddings, "embeddings")]
)
def test_fit_score_scan_and_check(case, views):
    flags, sets = case()
    train, known, odd = map(written, ["train", "known", "odd"], sets)
    command(f"fit {train} {flags} -o m")
    assert views in json.loads(command("info m --json").stdout)["views_chosen_for"]

    command(f"score m {known} {odd} -o scores.csv --report scores.html")
    flagged = pd.read_csv("scores.csv").verdict == "unknown"
    assert flagged[:200].mean() < 0.15 < 0.9 < flagged[200:].mean()
    assert f"{flagged.sum()} of 300 inputs" in Path("scores.html").read_text("utf-8")

    assert command(f"check m {known}").stdout.startswith("Passed")
    command(f"check m {odd} --report check.html", code=1)
    assert "Failed" in Path("check.html").read_text("utf-8")

    join = np.vstack if case is embeddings else pd.concat
    dirty = written("dirty", join([sets[0], sets[1], sets[2][:1]]))
    command(f"scan {dirty} {flags} -o scan.csv --report scan.html")
    last = pd.read_csv("scan.csv").iloc[-1]
    assert (last.id, last.verdict) == (len(sets[0]) + 200, "unknown")
    assert "outliers" in Path("scan.html").read_text("utf-8")


def pip_command(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert extra in project["optional-dependencies"]
    return f'pip install ".[{extra}]"'


def test_the_demo():
    printed = command("demo -o shown").stdout
    assert float(re.search(r"It caught ([\d.]+)%", printed)[1]) > 70
    assert pip_command("deep") in printed
    assert "flagged as unknown" in Path("shown/scores.html").read_text("utf-8")


def test_the_methods():
    printed = command("methods").stdout
    assert "mahalanobis" in printed
    assert "autoencoder" in printed.splitlines()[-1]
    assert pip_command("deep") in printed.splitlines()[-1]


@pytest.mark.parametrize(
    ("extra", "line"),
    [
        ("deep", "fit x.npy --view autoencoder:knn -o other"),
        ("deep", "fit texts.txt -o other"),
        ("deep", "fit photos -o other"),
        ("deep", "reproduce uncertainty -o other"),
        ("deep", "repair x.npy --network net -o other"),
        ("onnx", "export m -o other"),
        ("serve", "serve m --port 0"),
        ("ray", "score m x.npy --engine ray"),
        ("sql", "score m shop.sqlite"),
        ("sql", "score m shop.duckdb"),
        ("sql", "score m x.npy -o shop.sqlite"),
    ],
)
def test_a_job_that_needs_an_extra_names_the_command_that_installs_it(extra, line):
    np.save("x.npy", X := blobs(60)[0])
    Detector(["raw:knn"]).fit(X + 1).save("m")
    Path("texts.txt").write_text("\n".join(sentences(60)[0]))
    photo_folder(Path("photos"), 30, size=(200, 160))
    said = command(line, code=2).stderr
    assert said.strip().endswith(pip_command(extra))
    assert "Traceback" not in said


def test_a_name_that_needs_an_extra_names_it_too():
    said = run("python", "-c", "import oodit; oodit.TorchModule", code=1).stderr
    assert said.strip().endswith(pip_command("deep"))
    Detector(["raw:knn"]).fit(blobs(60)[0]).save("m")
    said = run("python", "-c", "import oodit; oodit.load('m').log_mlflow('m')", code=1).stderr
    assert said.strip().endswith(pip_command("mlflow"))
