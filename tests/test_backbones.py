import copy
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from samples import (
    blobs,
    digits,
    fixed_module,
    needs_hub,
    photo,
    photo_folder,
    sentences,
    tiny_image_model,
)
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import oodit
from oodit import Detector, InputError, OoditWarning, TorchModule, View
from oodit.components.representations import REPRESENTATIONS
from oodit.components.representations.pretrained import Pretrained
from oodit.data import limits
from oodit.data.batch import Batch
from oodit.data.kinds import KINDS
from oodit.data.readers.dispatch import open_source

ODD_TEXTS = ["", "word " * 20_000, "🙂🙂", "今日は雨ですか", "  Mixed CASE, déjà vu  "]
PHOTOS = [photo(seed, (70, 50)) for seed in range(3)]


def encode(part, kind, originals):
    part = REPRESENTATIONS.build(part) if isinstance(part, str) else part
    part.adopt(KINDS[kind].fit(open_source(originals)))
    return part.encode(Batch(np.zeros((len(originals), 1)), originals))


def small_cnn():
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(1, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Dropout(),
        nn.Flatten(),
    ]
    return nn.Sequential(*layers, nn.Linear(288, 16), nn.ReLU(), nn.Linear(16, 6))


def test_text_embeddings_match_sentence_transformers():
    needs_hub(KINDS["text"].usual_backbone)
    from sentence_transformers import SentenceTransformer

    texts = ODD_TEXTS + sentences(30)[0]
    encoding = encode("pretrained", "text", texts)
    np.testing.assert_allclose(
        encoding.latent, SentenceTransformer(KINDS["text"].usual_backbone).encode(texts), atol=1e-5
    )
    assert list(np.flatnonzero(encoding.truncated)) == [1]


def test_the_default_for_text(cli):
    needs_hub(KINDS["text"].usual_backbone)
    texts, labels = sentences(80)
    pd.DataFrame({"query": texts, "label": labels}).to_csv("train.csv", index=False)
    assert "MiniLM" in cli("fit train.csv --text query --label label -o m").out
    Path("new.txt").write_text(
        "\n".join(["will it rain in 4821 days", "recite a sonnet", *ODD_TEXTS]), "utf-8"
    )
    outcome = cli("score m new.txt")
    table = outcome.table
    assert (table.prediction[0], table.verdict[1], len(table)) == ("weather", "unknown", 7)
    assert list(table.reason.fillna("").str.contains("truncated")) == [row == 3 for row in range(7)]
    assert "truncated" in outcome.err


def test_the_default_for_photos(tmp_path):
    needs_hub(KINDS["images"].usual_backbone)
    with pytest.warns(OoditWarning, match="cannot be reached"):
        detector = Detector().fit([photo(seed) for seed in range(6)])
    detector.save(tmp_path / "m")
    assert len(detector.info()["backbones"][0]["revision"]) == 40
    noise = np.random.default_rng(0).integers(256, size=(1, 40, 48, 3), dtype=np.uint8)
    assert oodit.load(tmp_path / "m").outlier_score(noise) > detector.outlier_score([photo(9)])


def test_text_without_a_download(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_CHARACTERS", 50_000)
    table = (
        Detector(["raw:knn"])
        .fit(sentences(100)[0])
        .inspect(["will it rain in 17 days", *ODD_TEXTS])
    )
    assert list(table.verdict) == [
        "known",
        "unknown",
        "unreadable",
        "unknown",
        "unknown",
        "unknown",
    ]


def test_no_network_and_no_cache(cli, tmp_path, monkeypatch):
    Path("t.txt").write_text("\n".join(sentences(30)[0]))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    cli("fit t.txt -o m").refused("--backbone DIR", "pca:knn")


def test_threads_that_start_together_open_a_backbone_once(tmp_path, monkeypatch):
    tiny_image_model(tmp_path)
    photos = [photo(seed) for seed in range(30)]
    Detector(["pretrained:knn"], backbone=tmp_path).fit(photos).save(tmp_path / "m")
    opened, open_ = [], Pretrained._open
    monkeypatch.setattr(Pretrained, "_open", lambda part: (opened.append(1), open_(part))[1])
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(oodit.load(tmp_path / "m").outlier_score, [PHOTOS] * 4)
    assert len(opened) == 1
    np.testing.assert_array_equal(others, [first] * 3)


@pytest.mark.parametrize("classes", [None, 3])
def test_an_image_model_keeps_its_own_preprocessing_and_pooling(tmp_path, classes):
    model, processor = tiny_image_model(tmp_path, classes)
    with torch.no_grad():
        expected = model(**processor(PHOTOS, return_tensors="pt"))
    encoding = encode(f'pretrained(backbone="{tmp_path}")', "images", PHOTOS)
    if classes:
        np.testing.assert_allclose(encoding.logits, expected.logits, atol=1e-5)
        np.testing.assert_allclose(
            model.classifier(torch.tensor(encoding.latent)).detach(), expected.logits, atol=1e-5
        )
    else:
        np.testing.assert_allclose(encoding.latent, expected.pooler_output, atol=1e-5)


def test_a_fine_tuned_folder_is_named_checked_and_can_move(cli):
    tiny_image_model(Path("tuned"), classes=2)
    photo_folder(Path("train"), 100)
    photo_folder(Path("new"), 4, first_seed=200)
    assert "calibration data" in cli("fit train --backbone tuned --view pretrained:energy -o m").err
    expected = cli("score m new").table
    shutil.move("tuned", "moved")
    cli("score m new").refused("--backbone")
    assert cli("score m new --backbone moved").table.equals(expected)
    tiny_image_model(Path("other"), classes=2, seed=1)
    cli("score m new --backbone other").refused("weights")


def test_remote_code_is_never_run(tmp_path):
    config = {
        "model_type": "custom",
        "auto_map": {"AutoConfig": "code.Config", "AutoModel": "code.Model"},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="Cannot load the backbone"):
        Detector(backbone=tmp_path).fit(PHOTOS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
def test_an_onnx_classifier_gives_features_and_logits(cli):
    model, data = small_cnn().eval(), digits(images=True)
    torch.onnx.export(
        model, (torch.zeros(4, 1, 8, 8),), "net.onnx", verbose=False, external_data=False
    )
    encoding, inputs = (
        encode("pretrained(backbone=net.onnx)", "images", data.known),
        torch.tensor(data.known[:, None] / 255).float(),
    )
    with torch.no_grad():
        np.testing.assert_allclose(encoding.logits, model(inputs), atol=1e-5)
        np.testing.assert_allclose(encoding.latent, model[:-1](inputs), atol=1e-5)
    np.savez("train.npz", x=data.train, y=data.labels)
    assert cli("fit train.npz --backbone net.onnx --view pretrained:vim -o m").code == 0
    Path("net.onnx").write_text("damaged")
    cli("score m train.npz").refused("net.onnx")


def test_a_module_gives_its_layer_and_is_left_as_it_was(tmp_path):
    model, data = small_cnn().train(), digits(images=True)
    model[6].eval()
    twin, inputs = copy.deepcopy(model).eval(), torch.tensor(data.train[:, None] / 255).float()
    encoding = encode(TorchModule(model, layer="1"), "images", data.train)
    with torch.no_grad():
        np.testing.assert_allclose(encoding.latent, twin[:2](inputs).mean(dim=(2, 3)), atol=1e-5)
        np.testing.assert_allclose(encoding.logits, twin(inputs), atol=1e-5)

    mine = TorchModule(model, layer="6")
    with pytest.warns(OoditWarning, match="calibration data"):
        detector = Detector([View(mine, "knn"), View(mine, "energy"), "pca:residual"]).fit(
            DataLoader(
                TensorDataset(inputs, torch.tensor(data.labels)), 50, shuffle=True, drop_last=True
            )
        )
    assert detector.info()["n_training"] == len(inputs)
    expected = detector.outlier_score(data.known)
    new = TensorDataset(torch.tensor(data.known[:, None] / 255).float())
    for same in (new, DataLoader(new, 7, shuffle=True)):
        np.testing.assert_allclose(detector.outlier_score(same), expected, rtol=1e-3, atol=1e-3)
    assert [part.training for part in model] == [True] * 6 + [False, True]
    assert not any(part._forward_hooks for part in model.modules())
    torch.testing.assert_close(model.state_dict(), twin.state_dict())

    detector.save(tmp_path / "m")
    np.testing.assert_array_equal(
        oodit.load(tmp_path / "m", twin).outlier_score(data.known), expected
    )
    with pytest.raises(InputError, match="Pass it again"):
        oodit.load(tmp_path / "m")
    twin[0].bias.data += 1
    with pytest.raises(InputError, match="other weights"):
        oodit.load(tmp_path / "m", twin)


def test_a_module_gets_a_tables_numbers_in_their_own_units():
    X, new = blobs(100)[0], blobs(20, seed=1)[0]
    views = [View(TorchModule(nn.Identity()), "knn")]
    from_table = Detector(views).fit(pd.DataFrame(X)).outlier_score(pd.DataFrame(new))
    np.testing.assert_allclose(from_table, Detector(["raw:knn"]).fit(X).outlier_score(new), 1e-6)


def test_a_wrong_layer_or_width_is_refused():
    model = nn.ModuleDict({"avgpool": nn.Identity(), "head": nn.Identity()})
    with pytest.raises(InputError, match="Did you mean 'avgpool'"):
        TorchModule(model, layer="avg_pool")
    with pytest.raises(InputError, match="each of the 3 classes"):
        Detector([View(TorchModule(nn.Linear(6, 5)), "msp")]).fit(*blobs(50))


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_a_transform_feeds_photos_of_any_size_to_a_module():
    mine = TorchModule(
        nn.Flatten(), transform=lambda image: np.asarray(image.resize((2, 2)), np.float32)
    )
    dataset = [(photo(seed, (30 + seed, 40)), seed % 2) for seed in range(30)]

    class Photos(torch.utils.data.Dataset):
        __len__, __getitem__ = dataset.__len__, dataset.__getitem__

    detector = Detector([View(mine, "knn")]).fit(Photos())
    assert detector.info()["classes"] == [0, 1]
    assert detector.is_outlier([photo(1, tint=(0, 1, 1))])[0]


def test_the_owner_may_run_a_module_while_it_is_borrowed():
    module, (X, new) = fixed_module(), np.split(blobs(120)[0], 2)
    detector = Detector([View(TorchModule(module, "1"), "knn")]).fit(X, calibration=new)
    expected, main = detector.outlier_score(new), threading.get_ident()

    def run_elsewhere(*_):
        if threading.get_ident() == main:
            with ThreadPoolExecutor() as pool:
                pool.submit(module, torch.full((60, 6), 99.0)).result()

    module[2].register_forward_hook(run_elsewhere)
    np.testing.assert_array_equal(detector.outlier_score(new), expected)
