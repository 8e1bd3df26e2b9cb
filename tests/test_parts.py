"""Parts from another package."""

import json
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest
from model_files import rewritten
from samples import MIXED, blobs
from spies import catalogue, offer

import oodit
from oodit import InputError
from oodit.parts import Scorer

X = blobs(200)[0]
PLUGIN = Path(__file__).parent / "plugin"


@pytest.mark.slow
def test_pip_installs_the_package_as_the_other_tests_find_it(site, tmp_path):
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, PLUGIN], check=True)

    def content(folder):
        (package,) = distributions(path=[str(folder)])
        entries = {(entry.group, entry.name, entry.value) for entry in package.entry_points}
        return entries, (folder / "oodit_example.py").read_bytes()

    assert content(tmp_path) == content(site)


def test_an_installed_part_is_listed_fitted_saved_and_audited(cli, site, monkeypatch):
    np.save("train.npy", X)
    np.save("new.npy", MIXED)
    with monkeypatch.context() as installed:
        installed.syspath_prepend(site)
        listed = json.loads(cli("methods --json").out)
        assert listed["representations"][-1]["name"] == "ranks"
        assert listed["scorers"][-1]["options"]["power"]["default"] == 1
        cli("fit train.npy --view raw:farthest-column(power=2) -o m")
        table = cli("score m new.npy").table
        expected = np.abs(MIXED - np.median(X, axis=0)).max(axis=1) ** 2
        np.testing.assert_allclose(table.score, expected, rtol=1e-5)
        assert table.reason[table.score.argmax()] == "has a column far from its median (raw view)"
        audit = cli("audit train.npy --view ranks:farthest-column --view raw:knn --json")
        assert json.loads(audit.out)["views"][0]["view"] == "ranks:farthest-column"
        cli("fit train.npy --view raw:farthest-column(power=99) -o n").refused("0.1 to 10")
        cli("export m -o m.onnx").refused("Cannot export farthest-column")
    cli("score m new.npy").refused("scorer/farthest-column", "Install the package")


def test_a_model_file_can_name_only_registered_parts(site, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(site)
    oodit.Detector(["ranks:knn"]).fit(X).save(tmp_path / "m")
    for name in ("scorer/oodit_example:Ranks", "scorer/ranks", "representation/os.system"):
        edited = rewritten(tmp_path / "m", lambda m, _, n=name: m["objects"][1].update(type=n))
        with pytest.raises(InputError, match="not registered"):
            oodit.load(edited)


def test_a_part_that_is_not_registered_works_but_is_not_saved(tmp_path):
    @dataclass(eq=False)
    class Length(Scorer):
        name = "knn"  # a registered name does not make it that part

        def score(self, encoding):
            return np.linalg.norm(encoding.latent, axis=1)

    detector = oodit.Detector([oodit.View("raw", Length())]).fit(X)
    np.testing.assert_allclose(detector.outlier_score(MIXED), np.linalg.norm(MIXED, axis=1), 1e-6)
    with pytest.raises(InputError, match=r"Length.*oodit\.parts"):
        detector.save(tmp_path / "m")
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("no_such_module:Part", "cannot be imported"),
        ("json:JSONDecoder", "no subclass"),
        ("oodit_example:FarthestColumn", 'must set name = "odd"'),
    ],
)
def test_a_broken_package_is_named_and_harms_no_other_part(
    cli, tmp_path, monkeypatch, place, cause
):
    before = catalogue()
    offer(tmp_path, "broken", {"oodit.parts": {"odd": place}})
    monkeypatch.syspath_prepend(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    listed = cli("methods --json")
    assert json.loads(listed.out) == before
    assert cause in listed.err.partition("warning: ")[2]
    with pytest.raises(InputError, match=cause):
        oodit.Detector(["raw:odd"]).fit(X)
