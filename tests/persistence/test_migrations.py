"""The fixtures stand for models that users have saved. A failure here needs a migration."""

import json
from pathlib import Path

import numpy as np
import pytest
from guarded import FixedRule
from model_files import manifest_of, stored
from samples import DistanceToMean, birds, blobs, fixed_module
from sklearn.base import clone

import oodit

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = sorted(FIXTURES.glob("format-*/*.oodit"))


def opened(path, **options):
    backbone = FIXTURES / "format-1" / "backbone"  # every format's models share it
    return oodit.load(
        path, fixed_module(), DistanceToMean(), FixedRule(), backbone=backbone, **options
    )


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_opens_whole_and_saves_again(path, tmp_path, bird_detector):
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    detector = opened(path)
    inputs, dtype = expected["inputs"], expected["dtype"]
    inputs = np.array(inputs, dtype) if dtype else inputs
    table = detector.inspect(inputs)
    for column in expected.keys() & {"score", "p_value", "aleatoric", "epistemic", "error_risk"}:
        np.testing.assert_allclose(table[column], expected[column], rtol=2e-3, atol=2e-3)
    for column in ("verdict", "prediction", "reason"):
        assert list(table[column]) == expected[column]
    assert detector.info()["views"] == expected["views"]
    assert f"format-{detector.info()['format_version']}" == path.parent.name
    report = oodit.score_report(detector, inputs)
    assert report.to_dict()["strangest"][0]["nearest"][0]["caption"] in report.to_html()

    detector.save(tmp_path / "again")
    assert (
        manifest_of(tmp_path / "again")["format_version"] == bird_detector.info()["format_version"]
    )
    assert opened(tmp_path / "again").inspect(inputs).equals(table)


def test_a_format_1_file_gets_back_the_parameters_that_left_a_trace():
    detector = opened(FIXTURES / "format-1" / "table.oodit")
    assert (detector.label, detector.views, detector.alpha) == ("species", None, 0.05)
    assert clone(detector).fit(birds(60)).info()["classes"] == ["Adelie", "Chinstrap"]
    every = opened(FIXTURES / "format-1" / "every-part.oodit")
    assert every.views == every.info()["views"]


def test_a_flow_is_stored_under_no_name_of_zukos(tmp_path):
    oodit.Detector(["flow(epochs=1):flow(epochs=1)"]).fit(blobs(40)[0]).save(tmp_path / "m")
    modules = [entry["state"].get("module") for entry in manifest_of(tmp_path / "m")["objects"]]
    names = [name for module in modules if module for name in module["$dict"]]
    assert sum(".step0.layer0.weight" in name for name in names) == 2
    assert not any("transform" in name or "hyper" in name for name in names)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_can_be_warmed_and_checks_a_batch(path):
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    inputs = (
        np.array(expected["inputs"], expected["dtype"]) if expected["dtype"] else expected["inputs"]
    )
    found = opened(path, warm=True).check(inputs).to_dict()
    assert found["n_unknown"] == expected["verdict"].count("unknown")


def test_a_format_1_category_of_arrays_gives_the_scores_of_that_release():
    rows = {"tags": [np.array(["c"]), np.array(["a", "b"])], "load": [-0.44, -1.17]}
    scores = opened(FIXTURES / "format-1" / "lists.oodit").outlier_score(rows)
    np.testing.assert_allclose(scores, [0.14877531, 0.40665245], rtol=1e-5)


def test_a_format_1_backbone_is_marked_to_run_as_it_did():
    old = opened(FIXTURES / "format-1" / "backbone.oodit")
    assert stored(old, "format-1/pretrained")["settings"] is None
