"""8-bit layers against whole-number arithmetic, and backbones in them against float32."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from model_files import rewritten, state
from samples import fabric, needs_hub, photo, sentences, tiny_image_model, tiny_text_model
from sklearn.datasets import load_sample_images
from spies import encode

import oodit
from oodit import Detector, InputError
from oodit.numerics.backbones import int8
from oodit.numerics.byte_products import has_fast_products

PHOTOS = [photo(seed) for seed in range(25)]
TEXTS = ["", "rain", "will it rain " * 9, *sentences(22)[0]]
pytestmark = pytest.mark.filterwarnings("ignore:.*most of the training inputs")


def cosines(first, second):
    return torch.cosine_similarity(torch.tensor(first), torch.tensor(second)).numpy()


def precision_of(detector):
    return detector.info()["backbones"][0]["precision"]


@pytest.mark.parametrize("fast", [True, False])
def test_a_layer_is_whole_number_arithmetic(fast, monkeypatch):
    if not fast:
        monkeypatch.setattr(int8, "has_fast_kernel", lambda: False)
    random = np.random.default_rng(0)
    # Both lie on their grids, so rounding loses nothing. The first rows make the largest sums.
    weights, levels = random.integers(-63, 64, (130, 256)), random.integers(256, size=(9, 256))
    weights[0], levels[0], weights[:, 0], levels[:, :2] = 63, 255, 63, (0, 255)
    rows = levels * 2.0 ** np.arange(-4, 5)[:, None] - 8
    linear = torch.nn.Linear(256, 130)
    linear.weight.data = torch.tensor(weights / 64).float()
    found = int8.Int8Linear(linear)(torch.tensor(rows).float())
    expected = rows @ weights.T / 64 + linear.bias.detach().numpy()
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=0.02)


def test_a_layer_sees_that_its_input_was_changed_in_place():
    layer, rows = int8.Int8Linear(torch.nn.Linear(128, 128)), torch.linspace(0, 1, 128)[None]
    layer(rows)
    rows.neg_()
    assert torch.equal(layer(rows), layer(rows.clone()))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["images", "text"])
def test_an_embedding_does_not_depend_on_its_batch_or_the_threads(tmp_path, kind):
    (tiny_image_model if kind == "images" else tiny_text_model)(tmp_path, width=128)
    inputs = PHOTOS if kind == "images" else TEXTS
    detector = Detector(["pretrained:knn"], backbone=tmp_path, precision="int8", threads=2)
    together = detector.fit(inputs[3:]).outlier_score(inputs)
    alone = [detector.set_params(threads=1).outlier_score([each])[0] for each in inputs]
    np.testing.assert_allclose(alone, together, rtol=1e-5)
    for twin in (copy.deepcopy(detector), pickle.loads(pickle.dumps(detector))):
        np.testing.assert_allclose(twin.outlier_score(inputs), together, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["images", "text"])
def test_the_default_backbones_lose_little(kind):
    needs_hub(kind)
    inputs = np.stack(load_sample_images().images) if kind == "images" else TEXTS
    exact, rounded = (
        encode(f"pretrained(precision={name})", inputs).latent for name in ("float32", "int8")
    )
    assert 0.97 < cosines(exact, rounded).min() < 1 - 1e-5


def test_the_precision_is_chosen_once_and_stored(tmp_path, monkeypatch):
    tiny_text_model(tmp_path / "net", width=128)
    fitted = Detector(["pretrained:knn"], backbone=tmp_path / "net").fit(TEXTS[5:])
    assert precision_of(fitted) == ("int8" if int8.has_fast_kernel() else "float32")
    fitted.save(tmp_path / "m")
    expected = fitted.outlier_score(TEXTS[:3])

    monkeypatch.setattr(int8, "has_fast_kernel", lambda: False)
    moved = oodit.load(tmp_path / "m")
    np.testing.assert_allclose(moved.outlier_score(TEXTS[:3]), expected, rtol=0.02)
    assert precision_of(moved) == precision_of(fitted)
    assert precision_of(Detector(backbone=tmp_path / "net").fit(TEXTS)) == "float32"


@pytest.mark.parametrize("width", [128, 256])
def test_photos_never_get_a_precision_that_differs_between_processors(tmp_path, width):
    tiny_image_model(tmp_path, width=width)  # only the first has the heads of a real DINOv2
    fitted = Detector(["pretrained:knn"], backbone=tmp_path).fit(PHOTOS)
    assert precision_of(fitted) == ("exact" if width == 128 and has_fast_products() else "float32")


def test_an_older_model_keeps_float32(tmp_path):
    tiny_image_model(tmp_path / "net", width=128)
    fitted = Detector(["pretrained(precision=float32):knn"], backbone=tmp_path / "net")
    fitted.fit(PHOTOS[5:]).save(tmp_path / "m")

    def without_precision(manifest, arrays):
        for name in ("arithmetic", "precision"):
            state(manifest, "representation/pretrained").pop(name)

    old = oodit.load(rewritten(tmp_path / "m", without_precision))
    np.testing.assert_array_equal(old.outlier_score(PHOTOS), fitted.outlier_score(PHOTOS))


def test_the_users_own_classifier_keeps_float32(tmp_path):
    tiny_image_model(tmp_path, classes=2, width=128)
    guarded = Detector(network=tmp_path).fit(PHOTOS, calibration=[photo(n) for n in range(50, 75)])
    assert precision_of(guarded) == "float32"


@pytest.mark.slow
def test_another_instruction_set_flags_the_same_photos(tmp_path):
    tiny_image_model(tmp_path / "net", width=128)
    detector = Detector(backbone=tmp_path / "net", precision="int8")
    detector.fit([fabric(seed) for seed in range(100)]).save(tmp_path / "m")
    np.save(tmp_path / "new.npy", np.stack([fabric(seed) for seed in range(100, 400)]))
    program = "import numpy, oodit; numpy.save('p.npy', oodit.load('m').p_value('new.npy'))"
    older = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41"}
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | older, check=True
    )
    here, there = detector.p_value(tmp_path / "new.npy"), np.load(tmp_path / "p.npy")
    assert np.mean((here <= 0.1) != (there <= 0.1)) <= 0.01


def test_an_unknown_precision_is_refused(tmp_path):
    tiny_image_model(tmp_path)
    with pytest.raises(InputError, match="float32"):
        Detector(backbone=tmp_path, precision="int4").fit(PHOTOS)
