"""Tables whose columns hold vectors, text or images."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from samples import every_column, photo, sentences, tiny_text_model

import oodit
from oodit import Detector, InputError, OoditWarning

TYPES = {"note": "text", "picture": "image"}
TRAIN, NEW = every_column(200), every_column(60, seed=1)
VECTORS = ["load", "arrival", "stay", "embedding"]


@pytest.fixture(scope="module")
def detector():
    return Detector(["raw:knn"], types=TYPES).fit(TRAIN)


def test_a_users_view_reads_every_field_unless_one_names_a_column(detector):
    columns = ["", "(column=embedding)", "(column=note)", "(column=picture)"]
    assert detector.info()["views"] == [f"raw{column}:knn" for column in columns]
    chosen = ["raw(column=note):knn", "pca:knn"]
    assert Detector(chosen, types=TYPES).fit(TRAIN).info()["views"] == chosen
    with pytest.raises(InputError, match="'load', which is no column of text"):
        Detector(["raw(column=load):knn"], types=TYPES).fit(TRAIN)


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("load", 50, "load = 50"),
        ("embedding", [3.0, 2.0, 1.0, 0.0], "embedding: far from"),
        ("embedding", [1.0, 2.0], "(not a vector)"),
        ("embedding", None, "embedding is empty"),
        ("note", "volcanoes erupt when magma rises", "note: far from"),
        ("picture", Image.new("RGB", (6, 6), "lime"), "picture: far from"),
        ("picture", "absent.png", "(not an image)"),
    ],
)
def test_one_strange_field_flags_its_row_and_is_named(detector, column, cell, reason):
    rows = NEW.to_dict("records")
    rows[0][column] = cell
    table = detector.inspect(rows)
    assert table.verdict[0] == "unknown"
    assert reason in table.reason[0]
    np.testing.assert_allclose(table.score[1:], detector.outlier_score(NEW)[1:], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cross", "split"])
def test_the_false_alarm_rate_in_simulation(method):
    rates = []
    for seed in range(6):
        fitted = Detector(calibration_method=method).fit(every_column(500, seed)[VECTORS])
        rates.append(fitted.is_outlier(every_column(500, 50 + seed)[VECTORS]).mean())
    assert 0.025 < np.mean(rates) < 0.075


@pytest.mark.slow
def test_text_and_images_beside_numbers_are_used_only_on_request():
    with pytest.warns(OoditWarning, match=r"'note' \(free text\), 'picture' \(images\).*--type"):
        info = Detector().fit(TRAIN).info()
    assert list(info["columns"].values()) == ["number", "time", "duration", "vector"]


@pytest.mark.slow
def test_a_text_column_gets_the_backbone_and_is_saved_reported_and_audited(tmp_path):
    tiny_text_model(tmp_path / "net")
    options = {"types": {"note": "text"}, "ignore": "picture", "backbone": tmp_path / "net"}
    fitted = Detector(**options).fit(TRAIN, sentences(200)[1])
    assert sum(view.startswith("pretrained(column=note") for view in fitted.info()["views"]) == 4
    fitted.save(tmp_path / "m")
    assert oodit.load(tmp_path / "m").inspect(NEW).equals(fitted.inspect(NEW))
    assert "will it rain" in oodit.score_report(fitted, NEW).to_html()
    odd = NEW.assign(load=50)
    assert oodit.audit(TRAIN, unknown=odd, epochs=1, **options).to_dict()["default_auroc"] > 0.95


def test_the_export_takes_one_input_for_each_column(tmp_path):
    fitted = Detector(types={"picture": "image"}, ignore="note", views=["pca:knn"]).fit(TRAIN)
    fitted.export(tmp_path / "m.onnx")
    feed = {
        "load": NEW.load.to_numpy(np.float32),
        "arrival": pd.to_timedelta(NEW.arrival + ":00").dt.total_seconds().to_numpy(np.float32),
        "stay": pd.to_timedelta(NEW.stay).dt.total_seconds().to_numpy(np.float32),
        "embedding": np.array(NEW.embedding.tolist(), np.float32),
        "picture": np.stack(NEW.picture),
    }
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["score"], feed)[0]
    np.testing.assert_allclose(found, fitted.outlier_score(NEW), rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_a_lone_column_of_content_is_the_input_itself(tmp_path):
    vectors = np.array(TRAIN.embedding.tolist())
    TRAIN[["embedding"]].to_csv(tmp_path / "vectors.csv", index=False)
    fitted = Detector().fit(tmp_path / "vectors.csv")
    assert fitted.info()["kind"] == "vectors"
    expected = Detector().fit(vectors).outlier_score(vectors + 1)
    np.testing.assert_allclose(fitted.outlier_score(vectors + 1), expected)
    labelled = pd.DataFrame(
        {"img": [photo(seed, (8, 8)) for seed in range(40)], "label": [0, 1] * 20}
    )
    with pytest.warns(OoditWarning, match="Fitting on 'img' alone"):
        assert Detector(["raw:knn"]).fit(labelled).info()["kind"] == "images"
