import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from samples import (
    USUAL_BACKBONES,
    digits,
    needs_hub,
    photo,
    photo_folder,
    sentences,
    small_cnn,
    tiny_image_model,
)
from spies import encode

import oodit
from oodit import Detector, InputError, OoditWarning

ODD_TEXTS = ["", "word " * 20_000, "🙂🙂", "今日は雨ですか", "  Mixed CASE, déjà vu  "]
PHOTOS = [photo(seed, (70, 50)) for seed in range(3)]


@pytest.mark.slow
def test_text_embeddings_match_sentence_transformers():
    needs_hub("text")
    from sentence_transformers import SentenceTransformer

    texts = ODD_TEXTS + sentences(30)[0]
    encoding = encode("pretrained(precision=float32)", texts)
    np.testing.assert_allclose(
        encoding.latent, SentenceTransformer(USUAL_BACKBONES["text"]).encode(texts), atol=1e-5
    )
    assert list(np.flatnonzero(encoding.truncated)) == [1]


@pytest.mark.slow
def test_the_default_for_text(cli):
    needs_hub("text")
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


@pytest.mark.slow
def test_the_default_for_photos(tmp_path):
    needs_hub("images")
    with pytest.warns(OoditWarning, match="verdicts are estimates"):
        detector = Detector().fit([photo(seed) for seed in range(6)])
    detector.save(tmp_path / "m")
    assert len(detector.info()["backbones"][0]["revision"]) == 40
    noise = np.random.default_rng(0).integers(256, size=(1, 40, 48, 3), dtype=np.uint8)
    assert oodit.load(tmp_path / "m").outlier_score(noise) > detector.outlier_score([photo(9)])


def test_no_network_and_no_cache(cli, offline):
    Path("t.txt").write_text("\n".join(sentences(30)[0]))
    cli("fit t.txt -o m").refused("--backbone DIR", "pca:knn")


def test_threads_that_start_together_open_a_backbone_once(tmp_path, monkeypatch):
    tiny_image_model(tmp_path)
    photos = [photo(seed) for seed in range(30)]
    Detector(["pretrained:knn"], backbone=tmp_path).fit(photos).save(tmp_path / "m")
    opened, open_ = [], transformers.Dinov2Model.from_pretrained

    def noting(*arguments, **options):
        opened.append(1)
        return open_(*arguments, **options)

    monkeypatch.setattr(transformers.Dinov2Model, "from_pretrained", noting)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(oodit.load(tmp_path / "m").outlier_score, [PHOTOS] * 4)
    assert len(opened) == 1
    np.testing.assert_array_equal(others, [first] * 3)


@pytest.mark.parametrize("classes", [None, 3])
def test_an_image_model_keeps_its_own_preprocessing_and_pooling(tmp_path, classes):
    model, processor = tiny_image_model(tmp_path, classes)
    with torch.no_grad():
        expected = model(**processor(PHOTOS, return_tensors="pt"))
    encoding = encode(f'pretrained(backbone="{tmp_path}")', PHOTOS)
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
    assert "--calibration" in cli("fit train --backbone tuned --view pretrained:energy -o m").err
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
        encode("pretrained(backbone=net.onnx)", data.known),
        torch.tensor(data.known[:, None] / 255).float(),
    )
    with torch.no_grad():
        np.testing.assert_allclose(encoding.logits, model(inputs), atol=1e-5)
        np.testing.assert_allclose(encoding.latent, model[:-1](inputs), atol=1e-5)
    np.savez("train.npz", x=data.train, y=data.labels)
    assert cli("fit train.npz --backbone net.onnx --view pretrained:vim -o m").code == 0
    Path("net.onnx").write_text("damaged")
    cli("score m train.npz").refused("net.onnx")
