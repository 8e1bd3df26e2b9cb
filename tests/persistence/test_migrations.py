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
each_model = pytest.mark.parametrize(
    "path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}"
)


def opened(path, **options):
    backbone = FIXTURES / "format-1" / "backbone"  # every format's models share it
    return oodit.load(
        path, fixed_module(), DistanceToMean(), FixedRule(), backbone=backbone, **options
    )


def recorded(path):
    """What its release gave, and for which inputs."""
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    inputs, dtype = expected["inputs"], expected["dtype"]
    return expected, np.array(inputs, dtype) if dtype else inputs


@each_model
def test_a_saved_model_opens_whole_and_saves_again(path, tmp_path, bird_detector):
    expected, inputs = recorded(path)
    detector = opened(path)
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


@each_model
def test_a_saved_model_can_be_warmed_and_checks_a_batch(path):
    expected, inputs = recorded(path)
    found = opened(path, warm=True).check(inputs).to_dict()
    assert found["n_unknown"] == expected["verdict"].count("unknown")


@each_model
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_a_saved_model_can_be_watched_updated_and_recalibrated(path, tmp_path):
    expected, inputs = recorded(path)
    with opened(path).feed(state=tmp_path / "state") as feed:
        frozen = feed.inspect(inputs).frozen_p_value
    np.testing.assert_allclose(frozen, expected["p_value"], rtol=2e-3, atol=2e-3)
    assert not opened(path).update(known=inputs).is_outlier(inputs).any()
    recalibrated = opened(path).set_params(alpha=0.4).recalibrate(inputs)
    recalibrated.save(tmp_path / "again")
    assert opened(tmp_path / "again").inspect(inputs).equals(recalibrated.inspect(inputs))


def test_a_format_1_category_of_arrays_gives_the_scores_of_that_release():
    rows = {"tags": [np.array(["c"]), np.array(["a", "b"])], "load": [-0.44, -1.17]}
    scores = opened(FIXTURES / "format-1" / "lists.oodit").outlier_score(rows)
    np.testing.assert_allclose(scores, [0.14877531, 0.40665245], rtol=1e-5)


def test_a_format_1_backbone_is_marked_to_run_as_it_did():
    old = opened(FIXTURES / "format-1" / "backbone.oodit")
    assert stored(old, "format-1/pretrained")["settings"] is None
