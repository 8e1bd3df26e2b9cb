"""A detector logged to a real MLflow store in a folder, and loaded from there."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import birds, blobs, photo_folder, sentences, tiny_image_model
from sklearn.linear_model import LogisticRegression

import oodit

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::oodit.OoditWarning")]

#: With no oodit but the one that the model brings.
ELSEWHERE = """
import sys, mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
model.predict(pandas.read_pickle("new.pickle")).to_pickle("found.pickle")
assert "/code/oodit" in sys.modules["oodit"].__file__
assert "torch" not in sys.modules
"""


@pytest.fixture(autouse=True)
def mlflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    import mlflow

    with mlflow.start_run():
        yield mlflow


def requirements(mlflow, info):
    lines = Path(mlflow.pyfunc.get_model_dependencies(info.model_uri)).read_text().split()
    assert all("==" in line for line in lines)
    return {line.partition("==")[0] for line in lines}


def test_a_table_in_another_process(mlflow):
    detector = oodit.Detector(["raw:mahalanobis"]).fit(birds(300), "species")
    info = detector.log_mlflow("birds")
    columns = list(detector.info()["columns"])
    assert info.signature.inputs.input_names() == columns
    needed = requirements(mlflow, info)
    assert {"numba", "pandas", "scikit-learn"} <= needed
    assert not needed & {"oodit", "torch", "onnx", "pytest"}

    new = birds(50, seed=1).set_axis(range(100, 150))
    new.loc[101, "mass_g"], new.loc[102, "bill_mm"], new.loc[103, "island"] = 9000, np.nan, None
    new.to_pickle("new.pickle")
    subprocess.run([sys.executable, "-c", ELSEWHERE, info.model_uri], check=True)
    found, expected = pd.read_pickle("found.pickle"), detector.inspect(new).set_axis(new.index)
    assert list(found.columns) == info.signature.outputs.input_names()
    assert found.verdict[101] == "unknown"
    pd.testing.assert_frame_equal(found, expected[found.columns], check_dtype=False)


def test_vectors_texts_and_pixels(mlflow):
    X, texts = blobs(130)[0], sentences(130)[0]
    pixels = np.random.default_rng(0).integers(255, size=(130, 6, 5), dtype=np.uint8)
    for data, new in [
        (X, X[100:].astype(np.float32)),
        (texts, pd.DataFrame({"input": texts[100:]})),
        (pixels, pd.DataFrame({"input": list(pixels[100:])})),
    ]:
        detector = oodit.Detector(["raw:knn"]).fit(data[:100])
        found = mlflow.pyfunc.load_model(detector.log_mlflow("m").model_uri).predict(new)
        np.testing.assert_allclose(found.score, detector.outlier_score(data[100:]), rtol=1e-4)


def test_a_local_backbone_travels_with_it_and_no_path_is_opened(mlflow):
    tiny_image_model(Path("net"))
    photo_folder(Path("photos"), 40)
    detector = oodit.Detector(["pretrained:knn"], backbone="net").fit("photos")
    paths = sorted(Path("photos").rglob("*.*"))[:3]
    expected, info = detector.outlier_score(paths), detector.log_mlflow("photos")
    assert {"torch", "transformers"} <= requirements(mlflow, info)
    Path("net").rename("gone")
    cells = [*(path.read_bytes() for path in paths), str(paths[0].resolve())]
    found = mlflow.pyfunc.load_model(info.model_uri).predict(pd.DataFrame({"input": cells}))
    np.testing.assert_allclose(found.score, [*expected, np.nan], rtol=1e-4)


def test_a_trained_network_needs_torch_and_the_users_own_object_is_refused(mlflow):
    X, y = blobs(120)
    info = oodit.Detector(["autoencoder:knn"], epochs=1).fit(X).log_mlflow("m")
    assert "torch" in requirements(mlflow, info)
    detector = oodit.Detector(network=LogisticRegression().fit(X, y)).fit(X, y)
    with pytest.raises(oodit.InputError, match="your own objects"):
        detector.log_mlflow("m")


def test_texts_bring_their_recorded_probabilities(mlflow):
    texts, labels = sentences(130)
    rows = pd.DataFrame({"text": texts, "p": np.where(labels == "bank", 0.1, 0.9)})
    detector = oodit.Detector(["raw:knn"], text="text", probabilities=["p"])
    info = detector.fit(rows[:100], labels[:100]).log_mlflow("m")
    found = mlflow.pyfunc.load_model(info.model_uri).predict(rows[100:])
    assert list(found.prediction) == list(detector.inspect(rows[100:]).prediction.astype(str))
