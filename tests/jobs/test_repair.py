"""`oodit.repair` and `oodit repair`."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from samples import photo_folder, sentences, tiny_image_model, tiny_text_model
from sklearn.metrics import roc_auc_score
from torch import nn

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=3000)
X = (4 * np.eye(8)[Y] + RANDOM.normal(size=(3000, 8))).astype(np.float32)
NAMES = np.array(["z", "y", "x"])[Y]
FAR = (8 * RANDOM.normal(size=(500, 8))).astype(np.float32)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(8, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 3))
    optimiser = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(torch.tensor(X[:800])), torch.tensor(Y[:800])).backward()
        optimiser.step()
    return module


@pytest.fixture(scope="module")
def repaired(network):
    before = copy.deepcopy(network.state_dict())
    held = {"calibration": X[800:1800], "calibration_y": NAMES[800:1800]}
    done = oodit.repair(network, X[:800], NAMES[:800], **held)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert network.training
    return done


def logits_of(module, inputs):
    return copy.deepcopy(module).eval()(torch.tensor(inputs)).detach()


@pytest.mark.slow
def test_the_copy_is_the_same_kind_of_network_and_doubts_far_inputs(network, repaired):
    new = repaired.network
    assert new is not network
    assert (type(new), [*new.state_dict()]) == (type(network), [*network.state_dict()])
    assert new.training
    truth, areas = np.arange(1700) >= 1200, []
    for each in (network, new):
        sureness = logits_of(each, np.vstack([X[1800:], FAR])).softmax(1).amax(1)
        areas.append(roc_auc_score(truth, -sureness))
    assert areas[0] < 0.6 < 0.8 < areas[1]


@pytest.mark.slow
def test_its_figures_are_those_of_the_networks_on_the_held_out_inputs(network, repaired):
    found = json.loads(json.dumps(repaired.to_dict(), allow_nan=False))
    for name, each in (("before", network), ("after", repaired.network)):
        right = logits_of(each, X[800:1800]).argmax(1).numpy() == Y[800:1800]
        assert found[name]["accuracy"] == right.mean()
    assert found["after"]["accuracy"] >= found["before"]["accuracy"] - 0.005
    assert [each["strength"] for each in found["trials"]] == [0, 0.25, 0.5, 0.75, 1]
    assert found["headline"] in repaired.to_html()


@pytest.mark.slow
def test_a_guard_of_the_repaired_network_holds_its_rate(repaired):
    detector = oodit.Detector(network=repaired.network).fit(X[:800], Y[:800], X[800:1800])
    assert 0.03 < detector.is_outlier(X[1800:]).mean() < 0.07
    assert detector.is_outlier(FAR).mean() > 0.95


@pytest.mark.slow
def test_the_original_comes_back_if_every_strength_costs_accuracy(network):
    wrong = np.where((Y[:800] == 0) & (np.abs(X[:800, 7]) < 1.5), 1, Y[:800])
    unsure = copy.deepcopy(network)
    for weights in unsure[-1].parameters():
        weights.data /= 50
    done = oodit.repair(
        unsure, X[:800], wrong, epochs=30, calibration=X[800:], calibration_y=Y[800:]
    )
    assert done.network is unsure
    assert not done.to_dict()["repaired"]
    assert "unchanged" in repr(done)


@pytest.mark.slow
def test_it_is_seeded_and_keeps_frozen_layers_and_the_random_state(network):
    partly = copy.deepcopy(network)
    partly[0].requires_grad_(False)
    state = torch.get_rng_state()
    first, second = (oodit.repair(partly, X[:800], Y[:800], epochs=100).network for _ in range(2))
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
    assert torch.equal(first[0].weight, partly[0].weight)
    assert not torch.equal(first[-1].weight, partly[-1].weight)


def test_what_cannot_be_repaired_is_refused(network):
    for arguments, options, words in [
        ((X,), {}, "has no labels"),
        ((X[:50], Y[:50]), {}, "needs 100"),
        ((X, np.arange(3000) % 4), {}, "the network has no output"),
        ((X, Y), {"calibration": X[:200]}, "has no labels"),
        ((X, Y), {"alpha": 0.1}, "takes no alpha"),
    ]:
        with pytest.raises(oodit.InputError, match=words):
            oodit.repair(network, *arguments, **options)


def texts():
    tiny_text_model(Path("net"), "BertForSequenceClassification")
    pd.DataFrame(dict(zip(["text", "topic"], sentences(150), strict=True))).to_csv(
        "data.csv", index=False
    )
    return "data.csv --text text --label topic"


def photos():
    tiny_image_model(Path("net"), classes=2)
    photo_folder(Path("data"), 150)
    return "data"


@pytest.mark.slow
@pytest.mark.parametrize("case", [texts, photos])
def test_the_command_writes_a_classifier_that_can_be_guarded(cli, case):
    data = case()
    outcome = cli(f"repair {data} --network net -o new --epochs 20 --report r.html --json")
    assert outcome.code == 0, outcome.err
    found = json.loads(outcome.out)
    assert found["n_training"] + found["n_held_out"] > 140
    assert found["headline"] in Path("r.html").read_text("utf-8")
    is_same = (
        Path("new/model.safetensors").read_bytes() == Path("net/model.safetensors").read_bytes()
    )
    assert is_same != found["repaired"]
    assert cli(f"fit {data} --network new -o m").code == 0
    cli(f"repair {data} --network net -o new").refused("exists already")


@pytest.mark.slow
def test_ctrl_c_leaves_nothing_behind(cli, monkeypatch):
    data = texts()
    before = set(Path().rglob("*"))

    def interrupt(self, folder, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("transformers.PreTrainedTokenizerBase.save_pretrained", interrupt)
    assert cli(f"repair {data} --network net -o new --epochs 1").code == 130
    assert set(Path().rglob("*")) == before


def test_a_short_repair_gives_a_report(network):
    done = oodit.repair(network, X[:300], Y[:300], epochs=1)
    assert (done.to_dict()["n_training"], done.to_dict()["n_held_out"]) == (240, 60)
    assert "Calibration data that it has not seen" in done.to_html()
