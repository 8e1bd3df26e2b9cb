"""Parts from another package, which is really built and installed."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from model_files import rewritten
from samples import MIXED, blobs

import oodit
from oodit import InputError, OoditWarning
from oodit.methods.scorers import SCORERS
from oodit.parts import Scorer

X = blobs(200)[0]


def offer(folder, package, line):
    """Another installed package, which has nothing but this entry point."""
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[oodit.parts]\n{line}\n")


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
    ("line", "cause"),
    [
        ("odd = no_such_module:Part", "cannot be imported"),
        ("odd = json:JSONDecoder", "no subclass"),
        ("odd = oodit.methods.scorers.densities:Kde", 'must set name = "odd"'),
    ],
)
def test_a_broken_package_is_named_and_harms_no_other_part(tmp_path, monkeypatch, line, cause):
    offer(tmp_path, "broken", line)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(OoditWarning, match=cause):
        assert SCORERS.names() == list(SCORERS.built_in)
    with pytest.raises(InputError, match=cause):
        oodit.Detector(["raw:odd"]).fit(X)
