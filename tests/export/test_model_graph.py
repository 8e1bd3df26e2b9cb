import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from model_files import stored
from packaging.version import Version
from samples import birds, blobs, digits, fabric, needs_hub, photo, sentences, tiny_image_model
from spies import catalogue

from oodit import Detector, InputError

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


#: Every other scorer exports.
NO_GRAPH = """
    kde vim laplace ensemble dropout dropconnect evidential posterior-network gmm flow
    relative-likelihood credal belief fuzzy
""".split()


def check(cli, detector, data, feed=None, tolerance=1e-3):
    detector.save("m")
    outcome = cli("export m -o m.onnx")
    assert outcome.code == 0, outcome.err
    onnx.checker.check_model("m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    feed = feed(session.get_inputs()) if feed else {session.get_inputs()[0].name: data}
    (scores, p_values), expected = session.run(["score", "p_value"], feed), detector.inspect(data)
    np.testing.assert_allclose(scores, expected.score, rtol=tolerance, atol=tolerance)
    if Version(onnxruntime.__version__) >= Version("1.32"):  # 1.28 crashes on no rows
        assert session.run(["score"], {k: v[:0] for k, v in feed.items()})[0].shape == (0,)
    held_out = stored(detector, "model", "calibrator")
    as_high = (held_out["scores"] + held_out["tolerance"] >= scores[:, None]).sum(axis=1)
    by_hand = np.where(np.isnan(scores), np.nan, (1 + as_high) / (1 + len(held_out["scores"])))
    least = detector.info()["smallest_counted_p_value"]
    np.testing.assert_array_equal(p_values.clip(least), by_hand.clip(least))
    is_estimate = expected.p_value < least / 2
    np.testing.assert_allclose(p_values[is_estimate], expected.p_value[is_estimate], rtol=0.3)
    np.testing.assert_allclose(
        session.run(["score"], {k: v[:1] for k, v in feed.items()})[0], scores[:1], 1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("width", [1, 6, 400])
def test_the_defaults_for_vectors(cli, width):
    new = (blobs(60, width, seed=1)[0] * np.linspace(1, 3, 60)[:, None]).astype(np.float32)
    new[5, 0], new[6, 0] = np.nan, np.inf
    check(cli, Detector().fit(*blobs(200, width)), new)


def test_tied_distances(cli):
    grid = np.random.default_rng(0).integers(4, size=(900, 5)).astype(np.float32)
    check(cli, Detector().fit(grid[:600]), grid[600:], tolerance=0.02)


@pytest.mark.slow
def test_a_search_by_regions(cli):
    new = (blobs(400, seed=1)[0] * np.linspace(1, 2, 400)[:, None]).astype(np.float32)
    check(cli, Detector(calibration_method="split").fit(blobs(6000)[0]), new)


def test_columns_that_another_fixes(cli):
    random = np.random.default_rng(0)
    item = random.integers(100, size=700)
    X = np.column_stack([item / 10, random.normal(size=100)[item], random.normal(size=700)])
    new = X[600:].astype(np.float32)
    new[:30, 1], new[30:40, 0] = new[50:80, 1], new[30:40, 0] + 0.05
    detector = Detector(["relations:extremes"]).fit(X[:600])
    assert stored(detector, "lookup")["key"] in (0, 1)
    check(cli, detector, new)


def test_every_exportable_scorer_in_plain_onnxruntime(cli):
    views = [
        f"{'autoencoder' if 'reconstruction' in part['needs'] else 'classifier'}:{part['name']}"
        for part in catalogue()["scorers"]
        if part["name"] not in NO_GRAPH and "patches" not in part["needs"]
    ]
    views += ["pca:forest-entropy(min_samples_leaf=9,n_trees=20)", "pca:reconstruction"]
    views += ["hybrid:reconstruction", "isometric:knn"]
    detector, new = (
        Detector(views, epochs=5).fit(*blobs(600)),
        (1.5 * blobs(40, seed=1)[0]).astype(np.float32),
    )
    check(cli, detector, new)
    script = (
        "import sys; sys.modules.update(oodit=None, torch=None); import json, numpy, onnxruntime\n"
        f"feed = {{'vectors': numpy.array({new.tolist()}, 'f')}}\n"
        "print(json.dumps(onnxruntime.InferenceSession('m.onnx').run(['score'], feed)[0].tolist()))"
    )
    np.testing.assert_allclose(
        json.loads(subprocess.check_output([sys.executable, "-c", script])),
        detector.outlier_score(new),
        1e-3,
    )


@pytest.mark.parametrize("columns", [slice(None), ["species", "island", "site"]])
def test_the_default_for_a_table(cli, columns):
    train, new = birds(200), birds(40, seed=1)
    train, new = (t.replace({"Biscoe": " Two  Spaces", "Torgersen": "m²"}) for t in (train, new))
    train.loc[:9, "bill_mm"] = np.nan
    new.loc[0, "island"], new.loc[1, "version"], new.loc[2, "site"] = "Atlantis", 2, ""
    new.loc[3, "bill_mm"] = new.loc[4, "wing_mm"] = np.nan

    def feed(inputs):
        cells = new.assign(hatched=(pd.to_datetime(new.hatched) - pd.Timestamp(0)).dt.days)
        return {
            entry.name: cells[entry.name].astype(str).str.strip().str.lower().to_numpy(object)
            if "string" in entry.type
            else cells[entry.name].to_numpy("d" if "double" in entry.type else "f")
            for entry in inputs
        }

    check(cli, Detector().fit(train.loc[:, columns], "species"), new, feed)


@pytest.mark.slow
@pytest.mark.parametrize(
    "views",
    [None, ["autoencoder(architecture=mlp):forest-entropy"], ["autoencoder:reconstruction"]],
)
def test_small_images_and_the_papers_method(cli, views):
    data = digits(images=True)
    train, new = data.train[:, :7, 1:6, None], data.unknown[:50, :7, 1:6, None]
    check(cli, Detector(views, epochs=3).fit(train, data.labels), new, tolerance=5e-3)


@pytest.mark.parametrize("views", [pytest.param(None, marks=pytest.mark.slow), ["pretrained:knn"]])
def test_a_backbone_is_inside_the_graph(cli, views):
    tiny_image_model(Path("backbone"))
    photos = np.stack([photo(seed, (90, 70)) for seed in range(70)])
    check(
        cli,
        Detector(views, backbone="backbone").fit(photos[:60], np.arange(60) % 2),
        photos[60:],
        tolerance=0.02,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("precision", "size", "views", "tolerance"),
    [
        ("exact", (96, 80), None, 1e-9),
        ("exact", (70, 80), ["pretrained(detail=[32,32]):defects"], 1e-9),  # in one pass
        ("exact", (330, 1100), None, 1e-9),  # in tiles, and Pillow would resize it down first
        ("exact", (70, 200), ["pretrained(crop=false):patch-knn", "pretrained:knn"], 1e-4),
        ("float32", (330, 1100), None, 0.01),
        ("float32", (70, 200), ["pretrained(crop=false):patch-knn"], 0.01),
    ],
)
def test_photos_get_their_verdicts_and_their_maps(cli, precision, size, views, tolerance):
    tiny_image_model(Path("backbone"), width=128)
    detector = Detector(views, backbone="backbone", precision=precision)
    detector.fit(np.stack([fabric(seed, size) for seed in range(6)]))
    new = np.stack([*(fabric(n, size) for n in range(50, 54)), fabric(9, size, (0.85, 0.15))])
    check(cli, detector, new, tolerance=tolerance)
    p_values, maps = onnxruntime.InferenceSession("m.onnx").run(["p_value", "map"], {"images": new})
    np.testing.assert_array_equal(p_values <= 0.3, detector.p_value(new) <= 0.3)
    np.testing.assert_allclose(maps, detector.maps(new), rtol=1e-5, atol=1e-5 + 5 * tolerance)
    assert maps[-1].max() > 0.5  # or else zeros were compared


@pytest.mark.slow
def test_a_graph_that_would_change_verdicts_is_refused(tmp_path):
    needs_hub("images")
    detector = Detector(["pretrained(image_size=56):knn"], precision="int8")
    detector.fit([fabric(seed) for seed in range(40)])
    with pytest.raises(InputError, match="int8 magnifies"):
        detector.export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_other_parts_are_refused_by_name(cli):
    views = [f"classifier:{name}" for name in NO_GRAPH]
    Detector(views, epochs=1).fit(*blobs(50)).save("m")
    cli("export m -o m.onnx").refused(*NO_GRAPH)
    Detector(["vae(epochs=1):knn", "raw:kde"]).fit(blobs(50)[0]).save("m")
    cli("export m -o m.onnx").refused("vae", "kde")
    Detector(["raw:knn"]).fit(sentences(30)[0]).save("m")
    cli("export m -o m.onnx").refused("text")
    assert not Path("m.onnx").exists()


def test_a_column_with_the_name_of_an_output(cli):
    names = {"score__": "score", "score_": "score_", "p_value_": "p_value"}
    train, new = (pd.DataFrame(blobs(99, 3, s)[0], columns=list(names.values())) for s in (0, 1))
    feed = {name: new[column].to_numpy("f") for name, column in names.items()}
    check(cli, Detector().fit(train), new, lambda inputs: feed)


def test_a_forest_takes_the_same_branches_on_float32_cells(cli):
    X, y = blobs(700, 3, classes=9)
    table = pd.DataFrame((9 + X / 9).round(1), columns=list("abc"))
    detector, new = (
        Detector(["raw:forest-entropy(n_trees=20)"]).fit(table[:600], y[:600]),
        table[600:],
    )
    check(cli, detector, new, lambda ends: {e.name: new[e.name].to_numpy("f") for e in ends}, 1e-9)


def test_vectors_that_float32_would_blur_are_refused(cli):
    Detector().fit(blobs(99)[0] + [0, 1.7e9, 0, 0, 0, 0]).save("m")
    cli("export m -o m.onnx").refused("blurs column 1")


def test_huge_and_tiny_columns_of_vectors(cli):
    sizes = [1e17, 1e-19, 1, 1, 1, 1]
    new = (1.5 * blobs(30, seed=1)[0] * sizes).astype(np.float32)
    check(cli, Detector().fit(blobs(99)[0] * sizes), new, tolerance=0.02)


def test_the_method_writes_what_the_command_does(cli, model):
    printed = cli("export m -o command.onnx").out
    model.export("method.onnx")
    assert Path("method.onnx").read_bytes() == Path("command.onnx").read_bytes()
    assert all(word in printed for word in ("vectors", "tensor(float)", "['batch', 6]", "p_value"))
    with pytest.raises(InputError, match="does not exist"):
        model.export("absent/m.onnx")


@pytest.mark.slow
def test_a_model_with_updates(cli):
    detector, new = Detector().fit(*blobs(300)), blobs(200, seed=1)[0].astype(np.float32)
    known = np.vstack([new[detector.is_outlier(new)], new[:60] + 9])
    detector.update(known, unknown=new[:10] - 2)
    assert all(detector.info()["added"].values())
    check(cli, detector, np.vstack([new, new + 0.1, new + 9, new - 2]), tolerance=5e-3)
