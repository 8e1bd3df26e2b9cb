"""What every registered part must do."""

import numpy as np
import pytest
import torch
from PIL import Image
from samples import digits, tiny_image_model
from sklearn.metrics import roc_auc_score

import oodit
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.representations.baseline import TimeRepresentation
from oodit.methods.scorers import SCORERS
from oodit.numerics.networks.training import Plan, seeded, train
from oodit.parts import Batch


def view_for(scorer):
    givers = {"logits": "classifier", "reconstruction": "autoencoder"}
    if scorer == "extremes":  # it reads the surprise of each cell
        return "relations:extremes"
    givers["patches"] = "pretrained(crop=false)"
    giver = next((givers[need] for need in SCORERS[scorer].needs if need in givers), "pca")
    return f"{giver}:{scorer}"


#: test_in_time.py holds the others to the contract, on a series.
TIMELESS = [
    n for n in REPRESENTATIONS.names() if not issubclass(REPRESENTATIONS[n], TimeRepresentation)
]
VIEWS = [*map(view_for, SCORERS.names()), *(f"{name}:knn" for name in TIMELESS)]
VIEWS = list(dict.fromkeys(VIEWS))
pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """A small Hugging Face classifier, trained on the known digits."""
    folder, data = tmp_path_factory.mktemp("backbone"), digits(images=True)
    model, processor = tiny_image_model(folder, classes=6, width=32)
    pixels = processor([Image.fromarray(x).convert("RGB") for x in data.train], return_tensors="pt")
    arrays = [pixels["pixel_values"].numpy(), data.labels]
    with seeded(0):
        train(model, lambda x, y: model(x, labels=y).loss, arrays, Plan(20, batch_size=64), "")
    model.to(memory_format=torch.contiguous_format).save_pretrained(folder)
    return folder


@pytest.fixture(params=VIEWS)
def case(request):
    """The data, and a maker of detectors. `pretrained` gets images and a local backbone."""
    frozen = request.param.startswith(("pretrained", "network"))
    options = {"calibration_method": "split", "examples": False}
    if frozen:
        argument = "network" if request.param.startswith("network") else "backbone"
        options[argument] = request.getfixturevalue("backbone")
    return digits(images=frozen), lambda **more: oodit.Detector([request.param], **options, **more)


@pytest.mark.slow
def test_detects_alone_in_a_batch_and_after_loading(case, tmp_path):
    data, make = case
    detector, new = make(), np.concatenate([data.known, data.unknown])
    is_trained_already = detector.network or detector.backbone
    detector.fit(data.train, data.labels, data.known[::2] if is_trained_already else None)
    table = detector.inspect(new)
    assert roc_auc_score(np.arange(len(new)) >= len(data.known), table.score) >= 0.75
    accuracy = np.mean(table.prediction[: len(data.known)] == data.known_labels)
    assert accuracy > 0.8 or detector.views[0].startswith("relations")  # surprise holds no class
    assert np.isfinite(table[["aleatoric", "epistemic"]].to_numpy()).all()
    alone = [detector.outlier_score(new[row : row + 1])[0] for row in range(0, 1000, 200)]
    np.testing.assert_allclose(
        alone, table.score[:1000:200], rtol=1e-3, atol=1e-4 * table.score.std()
    )
    detector.save(tmp_path / "m")
    assert oodit.load(tmp_path / "m").inspect(new).equals(table)


def test_is_seeded(case):
    data, make = case
    given = data.train[:90], data.labels[:90], data.known[:30]
    first, second = (make(epochs=1).fit(*given) for _ in range(2))
    np.testing.assert_array_equal(first.outlier_score(data.known), second.outlier_score(data.known))


@pytest.mark.slow
@pytest.mark.parametrize("flaw", ["all equal", "two rows", "one column varies", "one class"])
def test_is_finite_on_degenerate_data(case, flaw):
    data, make = case
    X, y = data.train[:20].copy(), np.arange(20) % 3
    if flaw == "two rows":
        X, y = X[:2], y[:2]
    elif flaw == "one class":
        y = 0 * y
    else:
        X[:] = X[0]
        X.reshape(20, -1)[:, 5] = np.arange(20) * (flaw != "all equal")
    extreme = data.known[:3] * (1 if X.ndim > 2 else 1e30)
    detector = make(epochs=1)
    detector.fit(X, y, data.known[5:9] if detector.network or detector.backbone else None)
    table = detector.inspect(np.concatenate([X, data.known[:5], extreme]))
    assert np.isfinite(table[["score", "p_value", "aleatoric", "epistemic"]].to_numpy()).all()


@pytest.mark.parametrize("name", [n for n in TIMELESS if not REPRESENTATIONS[n].frozen])
@pytest.mark.parametrize("shape", [(3, 13, 7), (1, 1, 1), (1,)])
def test_a_representation_takes_any_shape(name, shape):
    part, batch = (
        REPRESENTATIONS.build(name, {"epochs": 1}),
        Batch(np.random.default_rng(0).random((9, *shape))),
    )
    part.fit(batch, np.arange(9) % 2, 0)
    encoding = part.encode(batch)
    assert encoding.latent.ndim == 2
    assert (encoding.logits is not None) == ("logits" in part.gives)
    if "reconstruction" in part.gives and len(shape) > 1:
        error = np.square(part.reconstruct(batch) - batch.values).mean(axis=(1, 2, 3))
        np.testing.assert_allclose(encoding.error, error, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("registry", [REPRESENTATIONS, SCORERS])
def test_a_part_goes_by_its_registered_name(registry):
    assert [registry.build(name).spec for name in registry.names()] == list(registry.names())
