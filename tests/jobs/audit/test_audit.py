import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from samples import birds, blobs, digits, photo_folder, sentences, tiny_image_model
from spies import calls_to
from torch import nn
from torch.utils.data import DataLoader

import oodit
from oodit import TorchModule, View


class Keep(nn.Module):
    def __init__(self, count):
        super().__init__()
        self.count = count

    def forward(self, inputs):
        return inputs[:, : self.count]


def planted(rows, seed, gap=4):
    """The classes differ in 2 of 12 dimensions."""
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=rows)
    X = random.normal(size=(rows, 12))
    X[:, :2] += gap * np.array([[0, 0], [1, 0], [0, 1]])[labels]
    return X, labels


@pytest.mark.parametrize("with_unknown", [True, False])
@pytest.mark.parametrize("gap", [3, 8])
def test_a_module_that_drops_dimensions_is_diagnosed(with_unknown, gap):
    unknown = planted(200, 1, gap)[0] + 2 * (np.arange(12) >= 2) if with_unknown else None
    views = [View(TorchModule(Keep(count)), "knn") for count in (2, 12)]
    found = oodit.audit(*planted(1000, 0, gap), views=views, unknown=unknown).to_dict()
    two, twelve = json.loads(json.dumps(found, allow_nan=False))["views"]
    assert (two["diagnosis"], twelve["diagnosis"]) == ("forgotten", "kept")
    assert two["density_spearman"] < 0.55 < 0.95 < twelve["density_spearman"]
    assert two["accuracy"] > twelve["accuracy"] - 0.03
    assert found["recommended_views"][0] == twelve["view"] != two["view"]
    assert "forgotten" in found["headline"]
    if with_unknown:
        assert (
            max(two["auroc"], two["probe_auroc"])
            < 0.62
            < 0.97
            < min(twelve["auroc"], twelve["probe_auroc"])
        )
        low, high = two["unknown"]["unknown"]["auroc_interval"]
        assert low < 0.5 < high
        assert found["forgotten_view"] == two["view"]
        assert len(found["forgotten_inputs"][0]["nearest"]) == 3
    else:
        assert two["auroc"] is two["probe_auroc"] is None


def test_a_weak_scorer_is_told_from_a_forgetful_representation():
    sets = {"far": planted(150, 1)[0] + 2 * (np.arange(12) >= 2), "same": planted(150, 2)[0]}
    views = ["raw:forest-entropy(n_trees=30)", "raw:knn"]
    found = oodit.audit(*planted(600, 0), views=views, unknown=sets).to_dict()
    forest, knn = found["views"]
    assert any("at fault in `raw:forest-entropy(n_trees=30)`" in s for s in found["advice"])
    assert (forest["diagnosis"], knn["diagnosis"]) == ("scorer", "kept")
    assert (knn["is_reference"], knn["density_spearman"], knn["neighbours_kept"]) == (True, 1, 1)
    assert knn["auroc"] == np.mean([found["auroc"] for found in knn["unknown"].values()])


@pytest.mark.slow
@pytest.mark.parametrize("width", [1, 8])
def test_the_recommended_command_reaches_the_auroc_that_it_claims(cli, width):
    """Far out in one column suits the default. A little out in all suits `mahalanobis`."""
    random = np.random.default_rng(0)
    known, odd = random.normal(size=(2, 3000, 8))
    odd[:, :width] += 6 if width == 1 else 0.9
    for name, values in {"train": random.normal(size=(800, 8)), "known": known, "odd": odd}.items():
        np.save(name, values)
    line = "audit train.npy --calibration known.npy --unknown odd.npy --epochs 2 --json"
    found = json.loads(cli(line).out)
    assert ("--view" in found["command"]) == (width == 8)
    assert (found["recommended_auroc"] > found["default_auroc"]) == (width == 8)
    assert cli(*map(Path, shlex.split(found["command"])[1:])).code == 0
    measured = json.loads(
        cli("evaluate model.oodit --known known.npy --unknown odd.npy --json").out
    )
    assert measured["unknown"]["odd.npy"]["auroc"] == pytest.approx(
        found["recommended_auroc"], abs=0.02
    )


def test_contamination_is_found():
    X, y = planted(400, 0)
    X[[17, 250]] += [[6], [-6]]
    found = oodit.audit(X, y, views=["pca:knn"]).to_dict()
    assert {item["id"] for item in found["strangest_training"][:2]} == {"17", "250"}


def test_a_strange_training_row_comes_with_its_reason():
    train = birds(200)
    train.loc[33, "mass_g"] = 4
    first = oodit.audit(train, "species", ["raw:knn"]).to_dict()["strangest_training"][0]
    assert first["id"] == "33"
    assert first["reason"].startswith("mass_g = 4 (known: ")


@pytest.mark.slow
def test_the_default_grid_the_sweep_and_the_command(cli, monkeypatch):
    birds(200).to_csv("my train.csv", index=False)
    birds(50, seed=1).assign(bill_mm=60).to_csv("odd.csv", index=False)
    fits = [calls_to(monkeypatch, name, "fit") for name in ("classifier", "autoencoder", "hybrid")]
    outcome = cli(
        "audit",
        Path("my train.csv"),
        "--label species --unknown odd.csv --epochs 5 --sweep --json -o a.html",
    )
    found = json.loads(outcome.out)
    representations, scorers = (
        ["classifier(epochs=5)", "autoencoder(epochs=5)", "raw"],
        ["forest-entropy", "knn", "mahalanobis"],
    )
    assert [view["view"] for view in found["views"]] == [
        f"{r}:{s}" for r in representations for s in scorers
    ]
    trained = [part.spec for calls in fits for part, *_ in calls]
    assert len(trained) == len(set(trained)) == 8
    assert [step["weight"] for step in found["sweep"]] == [0, 0.1, 0.5, 0.9, 0.99, 1]
    assert "The price of remembering" in Path("a.html").read_text("utf-8")
    assert cli(*map(Path, shlex.split(found["command"])[1:])).code == 0
    assert oodit.load("model.oodit").is_outlier("odd.csv").mean() > 0.9


def test_held_out_classes_and_shifts_of_images():
    data = digits(images=True)
    found = oodit.audit(data.train, data.labels, views=["raw:knn"]).to_dict()
    proxies = found["views"][0]["proxies"]
    assert len(found["held_out_classes"]) == 2
    assert proxies["held_out_classes_auroc"] > 0.9
    assert proxies["synthetic_shifts"]["tiles moved"] > 0.95


def test_text_is_audited_too():
    text = oodit.audit(*sentences(120), views=["pca:knn", "raw:knn"]).to_dict()
    assert text["views"][1]["proxies"]["synthetic_shifts"]["letters scrambled"] > 0.95


@pytest.mark.slow
def test_photos_are_audited_even_without_the_hub(cli, tmp_path, offline):
    photo_folder(tmp_path / "photos", 40)
    tiny_image_model(tmp_path / "backbone")
    outcome = cli("audit photos --backbone backbone --epochs 2")
    assert "raw input is read instead" in outcome.err
    assert "pretrained(backbone=backbone,crop=false):mahalanobis" in outcome.out
    assert "oodit fit photos" in outcome.out
    assert "only a hint" in outcome.out


@pytest.mark.slow
def test_only_the_sample_goes_through_a_frozen_network():
    (X, y), module, seen = planted(30_000, 0, gap=8), Keep(12), []
    module.register_forward_hook(lambda _, inputs, output: seen.append(len(output)))
    views = [View(TorchModule(module), "knn")]
    found = oodit.audit(
        X, y, views, planted(9000, 1)[0] + 3, groups=np.arange(30_000) // 2
    ).to_dict()
    assert sum(seen) == 10_000 + 2000 + 3 * 300  # and three shifts of the held-out inputs
    assert found["views"][0]["accuracy"] > 0.995  # of 2,000
    assert all(str(y[int(item["id"])]) == item["class"] for item in found["strangest_training"])


@pytest.mark.slow
@pytest.mark.parametrize("rows", [10, 30])
def test_luck_is_seldom_taken_for_a_finding(rows):
    def diagnoses(seed):
        known, same = blobs(200, seed=seed)[0], blobs(rows, seed=100 + seed)[0]
        found = oodit.audit(known, None, ["raw:knn", "pca(latent_dim=2):knn"], same).to_dict()
        return {view["diagnosis"] for view in found["views"]}

    assert np.mean([diagnoses(seed) != {"alike"} for seed in range(12)]) < 0.1


def test_every_form_of_unknown_sets(tmp_path):
    def sizes(train, unknown, **more):
        return oodit.audit(train, None, ["raw:knn"], unknown, **more).to_dict()["n_unknown"]

    X, texts, two = blobs(60)[0], sentences(60)[0], {"unknown 1": 9, "unknown 2": 7}
    assert sizes(X, [X[:9] + 1, DataLoader(list(X[:7] + 1))]) == two
    assert sizes(texts, [["a b"] * 9, np.array(["c d"] * 7)]) == two
    assert sizes(texts, ["a b"] * 9) == {"unknown": 9}
    assert sizes(X, {"preview": iter(X[:9] + 1)}, calibration=iter(X + 0.1)) == {"preview": 9}
    with pytest.warns(oodit.OoditWarning, match="'few' has under 5"):
        sizes(X, {"few": X[:3]})
    with pytest.raises(oodit.InputError, match="'none' has no readable input"):
        sizes(X, {"none": X[:0]})
    np.save(tmp_path / "odd.npy", X)
    with pytest.raises(oodit.InputError, match=r"no file or folder 'typo\.npy'"):
        sizes(X, [tmp_path / "odd.npy", "typo.npy"])


def test_the_remedy_keeps_the_options_that_turn_something_off(cli):
    tiny_image_model(Path("net"), classes=2)
    photo_folder(Path("photos"), 60)
    line = "audit photos --network net --backbone none --contamination 0 --json"
    command = json.loads(cli(line).out)["command"]
    assert "--backbone none" in command
    assert "--contamination 0" in command


def test_beside_a_network_the_backbone_stands_for_the_input(cli):
    tiny_image_model(Path("net"), classes=2)
    tiny_image_model(Path("mine"), seed=1)
    photo_folder(Path("photos"), 60)
    found = json.loads(cli("audit photos --network net --backbone mine --json").out)
    assert "backbone=mine" in found["reference"]
    assert "mine" in found["command"]


def test_the_remedy_for_a_query_names_the_database_and_leaves_room_for_it(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "zoo.db")) as database:
        birds(100).to_sql("birds", database, index=False)
    found = oodit.audit(oodit.sql(path, "select * from birds"), views=["raw:knn"]).to_dict()
    assert shlex.split(found["command"])[2:5] == [str(path), "--query", "SQL"]
    assert found["remedy"].endswith(".fit(X)")
