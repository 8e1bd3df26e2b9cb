"""`Detector(network=...)`."""

import copy
import shlex
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from model_files import stored
from samples import (
    blobs,
    digits,
    needs_hub,
    photo,
    photo_folder,
    sentences,
    tiny_image_model,
    tiny_text_model,
)
from sklearn.base import clone
from torch import nn

import oodit
from oodit import Detector, InputError, OoditWarning, TorchModule

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = digits(images=True)
PIXELS = torch.tensor(DATA.known[:, None] / 255).float()


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(256, 32), nn.ReLU(), nn.Dropout(), nn.Linear(32, 6)),
    )


class Functional(nn.Module):
    """Its head is declared first, one ReLU serves twice, and it ends in a softmax."""

    def __init__(self):
        super().__init__()
        self.head, self.relu = nn.Linear(16, 6), nn.ReLU()
        self.first, self.second = nn.Linear(64, 32), nn.Linear(32, 16)
        self.unused = nn.Linear(6, 6)

    def forward(self, x):
        return self.head(self.relu(self.second(self.relu(self.first(x.flatten(1)))))).log_softmax(1)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(8, 16), nn.Linear(16, 6)
        block = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.encoder = nn.TransformerEncoder(block, 2, enable_nested_tensor=False)

    def forward(self, x):
        return {"logits": self.head(self.encoder(self.embed(x[:, 0])).mean(1))}


def all_convolutions():
    convolutions = [
        nn.Conv2d(1, 8, 3),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3),
        nn.ReLU(),
        nn.Conv2d(8, 6, 1),
    ]
    return nn.Sequential(*convolutions, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def logits_of(network, inputs):
    output = network(inputs)
    return output["logits"] if isinstance(output, dict) else output


def trained(build, steps=80):
    torch.manual_seed(0)
    network, inputs = build(), torch.tensor(DATA.train[:, None] / 255).float()
    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(steps):
        optimiser.zero_grad()
        nn.functional.cross_entropy(
            logits_of(network, inputs), torch.tensor(DATA.labels)
        ).backward()
        optimiser.step()
    return network.eval()


@pytest.fixture(scope="module")
def network():
    return trained(cnn)


def exported_scores(detector, path, **feed):
    detector.export(path)
    return onnxruntime.InferenceSession(path).run(["score"], feed)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "layers"),
    [
        (cnn, ["2", "5"]),
        (Functional, ["first"]),
        (Transformer, ["embed", "encoder.layers.0"]),
        (all_convolutions, ["1"]),
    ],
)
def test_the_head_and_layers_are_found_and_the_prediction_is_its_own(build, layers, tmp_path):
    network = trained(build)
    detector = Detector(network=network).fit(DATA.train)
    assert stored(detector, "user-network")["layers"] == layers
    with torch.no_grad():
        expected = logits_of(network, PIXELS).softmax(dim=1).numpy()
    np.testing.assert_allclose(detector.class_probabilities(DATA.known), expected, atol=1e-4)
    table = detector.inspect(DATA.known)
    assert list(table.prediction) == list(expected.argmax(axis=1))
    assert detector.evaluate(DATA.known, DATA.unknown)["unknown"]["unknown"]["auroc"] > 0.9
    assert detector.outlier_score(DATA.known[7:8]) == pytest.approx(table.score[7], rel=1e-3)
    found = exported_scores(detector, tmp_path / "m.onnx", images=DATA.known[..., None])
    np.testing.assert_allclose(found, table.score, rtol=5e-3, atol=5e-3)


@pytest.mark.slow
def test_it_runs_once_for_all_its_layers_and_is_left_as_it_was(network, tmp_path):
    mine = copy.deepcopy(network).train()
    mine[1].eval()
    before, calls = copy.deepcopy(mine.state_dict()), []
    detector = Detector(network=mine).fit(DATA.train, DATA.labels)
    detector.export(tmp_path / "m.onnx")
    oodit.audit(DATA.train, network=mine)
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in mine.modules())
    mine.register_forward_hook(lambda *_: calls.append(1))
    detector.inspect(DATA.known[:10])
    assert len(calls) == 1
    assert [part.training for part in mine] == [True, False, *[True] * 9]
    assert all(torch.equal(before[name], value) for name, value in mine.state_dict().items())


@pytest.mark.slow
def test_it_saves_loads_and_clones(network, tmp_path):
    detector = Detector(network=network).fit(DATA.train, DATA.labels)
    detector.save(tmp_path / "m")
    loaded = oodit.load(tmp_path / "m", network)
    assert loaded.inspect(DATA.known).equals(detector.inspect(DATA.known))
    assert loaded.network is network
    again = clone(loaded).fit(DATA.train, DATA.labels)
    np.testing.assert_array_equal(
        again.outlier_score(DATA.known), detector.outlier_score(DATA.known)
    )
    with pytest.raises(InputError, match="Pass it again"):
        oodit.load(tmp_path / "m")


@pytest.mark.slow
def test_labels_are_matched_to_its_outputs(network):
    names = np.array(["zero", "one", "two", "three", "four", "five"])
    detector = Detector(network=network).fit(DATA.train, names[DATA.labels])
    assert detector.info()["classes"] == list(names)
    some = DATA.labels > 2
    assert Detector(network=network).fit(DATA.train[some], DATA.labels[some]).info()["classes"] == [
        *range(6)
    ]
    with pytest.warns(OoditWarning, match="predicts only [0-9]% of the labels"):
        Detector(network=network).fit(DATA.train, (DATA.labels + 1) % 6)


def test_the_prediction_is_its_own_under_any_views(network):
    detector = Detector(["network(layer=2):knn", "pca:forest-entropy"], network=network)
    detector.fit(DATA.train[100:], calibration=DATA.train[:100])
    assert list(detector.inspect(DATA.known).prediction) == network(PIXELS).argmax(1).tolist()
    with pytest.raises(InputError, match=r"no layer '3'.*2, 5"):
        Detector(["network(layer=3):knn"], network=network).fit(DATA.train)
    with pytest.raises(InputError, match="--network"):
        Detector(["network:knn"]).fit(DATA.train)


def forgetful():
    """It tells two classes by the first column, with one logit, and discards the others."""
    layers = [nn.Linear(6, 6), nn.Linear(6, 2), nn.Tanh(), nn.Linear(2, 1)]
    with torch.no_grad():
        for layer, weights in zip(
            layers[:2] + layers[3:],
            [torch.eye(6), torch.eye(6)[[0, 0]] / 3, torch.ones(1, 2)],
            strict=True,
        ):
            layer.weight.copy_(weights)
            layer.bias.zero_()
    return nn.Sequential(*layers, nn.Sigmoid())


def noise(rows, seed):
    return np.random.default_rng(seed).normal(size=(rows, 6))


@pytest.mark.slow
@pytest.mark.parametrize("as_table", [False, True])
def test_what_it_forgot_is_still_seen_and_the_rate_holds(as_table, tmp_path):
    given = (lambda X: pd.DataFrame(X).add_prefix("x")) if as_table else np.asarray
    rates = []
    for seed in range(10):
        detector = Detector(network=forgetful()).fit(
            given(noise(300, seed)), None, given(noise(300, 50 + seed))
        )
        rates.append(detector.is_outlier(given(noise(1000, 100 + seed))).mean())
    assert 0.035 < np.mean(rates) < 0.065
    new = noise(50, 99).astype(np.float32) + 7 * np.eye(6, dtype=np.float32)[3]
    table = detector.inspect(given(new))
    assert (table.verdict == "unknown").mean() > 0.95
    assert list(table.prediction) == list(new[:, 0] > 0)
    feed = (
        {f"x{n}": column.copy() for n, column in enumerate(new.T)} if as_table else {"vectors": new}
    )
    np.testing.assert_allclose(
        exported_scores(detector, tmp_path / "m.onnx", **feed), table.score, rtol=5e-3
    )


def test_the_audit_finds_where_it_forgets_and_its_remedy_runs():
    X, network = noise(600, 0), forgetful()
    unknown = noise(200, 1) + 5 * np.eye(6)[3]
    report = oodit.audit(X, network=network, unknown=unknown)
    found = report.to_dict()
    said = "Your network has forgotten the unknown by its last hidden layer, the input of `3`"
    assert found["headline"] == said
    first, last = found["layers"]
    assert (first["layer"], first["neighbours_kept"], first["diagnosis"]) == ("0", 1, "kept")
    assert last["neighbours_kept"] < 0.2
    assert "Where your network forgets" in report.to_html()
    repaired = eval(found["remedy"], {"oodit": oodit, "X": X, "network": network})
    assert repaired.network is network
    assert repaired.is_outlier(unknown).mean() > 0.85
    assert oodit.audit(X, network=network).to_dict()["headline"].startswith("Your network may have")


@pytest.mark.parametrize(
    "headless",
    [nn.Sequential(nn.Linear(6, 3), nn.ReLU(), nn.LayerNorm(3)), nn.Sequential(nn.Tanh())],
)
def test_a_network_without_a_head_is_refused_with_its_layers(headless):
    with pytest.raises(InputError, match=r"Its layers are: 0.*TorchModule"):
        Detector(network=headless).fit(blobs(50)[0])


def test_a_transform_comes_in_a_torch_module(network, tmp_path):
    mine = TorchModule(
        network, transform=lambda image: np.array(image.convert("L").resize((8, 8)))[None] / 255
    )
    photos = [photo(seed) for seed in range(30)]
    detector = Detector(network=mine).fit(photos)
    detector.save(tmp_path / "m")
    assert oodit.load(tmp_path / "m", mine).inspect(photos[:3]).equals(detector.inspect(photos[:3]))
    with pytest.raises(InputError, match="has a transform"):
        detector.export(tmp_path / "m.onnx")


@pytest.mark.slow
def test_an_onnx_file_from_the_command_line(network, cli):
    torch.onnx.export(
        network, (PIXELS[:2],), "net.onnx", dynamic_shapes=({0: "n"},), dynamo=True, verbose=False
    )
    np.savez("train.npz", x=DATA.train, y=DATA.labels)
    np.save("new.npy", DATA.known)
    audited = cli("audit train.npz --network net.onnx").out
    assert "What each layer of your network keeps" in audited
    assert cli(*map(Path, shlex.split(audited.splitlines()[-1])[1:])).code == 0
    table = cli("score model.oodit new.npy").table
    assert list(table.prediction) == network(PIXELS).argmax(1).tolist()
    twin = Detector(network=network).fit(DATA.train, DATA.labels)
    np.testing.assert_allclose(table.score, twin.outlier_score(DATA.known), rtol=0.02, atol=0.02)
    found = exported_scores(oodit.load("model.oodit"), "m.onnx", images=DATA.known[..., None])
    np.testing.assert_allclose(found, table.score, rtol=5e-3, atol=5e-3)


@pytest.mark.slow
def test_a_hugging_face_image_classifier(cli):
    model, processor = tiny_image_model(Path("net"), classes=3)
    photos = [photo(seed) for seed in range(100, 106)]
    photo_folder(Path("train"), 40, classes=[""])
    assert "guards" in cli("fit train --network net -o m").out
    Path("net").rename("moved")
    detector = oodit.load("m", backbone="moved")
    expected = model(**processor(photos, return_tensors="pt")).logits.argmax(1)
    assert list(detector.inspect(photos).prediction) == [f"LABEL_{number}" for number in expected]
    assert cli("score m train --network moved").code == 0
    found = exported_scores(detector, "m.onnx", images=np.stack(photos))
    np.testing.assert_allclose(found, detector.outlier_score(photos), rtol=0.05, atol=0.05)
    tiny_image_model(Path("plain"))
    cli("fit train --network plain -o m").refused("no classification head", "--backbone")


def colour_blind():
    torch.manual_seed(0)
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 8), nn.Linear(8, 2))


def photos(count, first=0):
    return np.stack([photo(first + seed, (32, 32)) for seed in range(count)])


@pytest.mark.slow
def test_for_photos_the_backbone_is_one_more_view_and_the_rate_holds():
    needs_hub("images")
    detector = Detector(network=colour_blind(), alpha=0.1).fit(photos(80), None, photos(100, 200))
    assert any("image_size=168" in view for view in detector.info()["views"])
    assert 0.02 < detector.is_outlier(photos(120, 1000)).mean() < 0.22
    striped = photos(8, 2000)
    striped[:, ::2] //= 2
    assert detector.is_outlier(striped).all()


def test_photos_go_without_the_backbone_if_told_to_or_if_it_cannot_be_had():
    data = photos(60), None, photos(40, 100)
    with pytest.warns(OoditWarning, match="raw input is read instead"):
        offline = Detector(network=colour_blind()).fit(*data)
    with warnings.catch_warnings(action="error"):
        told = Detector(network=colour_blind(), backbone="none").fit(*data)
    assert told.info()["views"] == offline.info()["views"]
    assert not any("pretrained" in view for view in told.info()["views"])


@pytest.mark.slow
def test_an_input_that_is_mostly_noise_does_not_drown_the_networks_views():
    def with_noise(rows, seed):
        return np.hstack([rows, 3 * np.random.default_rng(seed).normal(size=(len(rows), 200))])

    network = nn.Sequential(nn.Linear(206, 206), nn.Linear(206, 6), nn.Linear(6, 6))
    for layer in network:
        nn.init.eye_(layer.weight)
        nn.init.zeros_(layer.bias)
    labels = np.arange(2400) % 6
    rows = 5 * np.eye(6)[labels] + np.random.default_rng(0).normal(size=(2400, 6))
    X, unknown = with_noise(rows, 1), with_noise(np.random.default_rng(2).normal(size=(600, 6)), 3)

    def area(*views):
        detector = Detector(list(views) or None, network=network)
        detector.fit(X[:1200], labels[:1200], X[1200:1800])
        return detector.evaluate(X[1800:], unknown)["unknown"]["unknown"]["auroc"]

    assert area() > area("network:knn(k=10,metric=cosine)") - 0.005


@pytest.mark.parametrize("family", ["Bert", "GPT2"])
def test_a_hugging_face_text_classifier(tmp_path, family):
    model, tokenizer = tiny_text_model(tmp_path, f"{family}ForSequenceClassification")
    detector = Detector(network=tmp_path).fit(sentences(60)[0])
    layers = stored(detector, "user-network")["layers"]
    assert layers
    assert not any(name.endswith(("_embeddings", "wte", "wpe")) for name in layers)
    texts = ["rain", "please send rain days to my savings account balance"]
    expected = [
        model(tokenizer(text, return_tensors="pt").input_ids).logits.softmax(1)[0].tolist()
        for text in texts
    ]
    np.testing.assert_allclose(detector.class_probabilities(texts), expected, atol=1e-5)
    assert detector.outlier_score(texts[:1]) == pytest.approx(
        detector.outlier_score(texts)[:1], rel=1e-3
    )
