"""Backbones against their own libraries, and what their fingerprints cover."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import warnings

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from model_files import rewritten
from samples import blobs, needs_hub, photo, sentences, tiny_image_model, tiny_text_model
from spies import encode

import oodit
from oodit import Detector, InputError, OoditWarning

TEXTS = ["rain", "Will it RAIN", *sentences(20)[0]]
PHOTOS = [photo(seed) for seed in range(25)]


def embed(folder, texts):
    return encode("pretrained", texts, backbone=folder)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def sentence_model(folder, pooling="mean", include_prompt=True, **options):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    tiny_text_model(folder / "plain")
    steps = [Transformer(str(folder / "plain")), Pooling(16, pooling, include_prompt)]
    SentenceTransformer(modules=steps, **options).save(str(folder / "net"))
    return folder / "net"


@pytest.mark.parametrize("padding", [None, 0])
def test_a_decoder_classifier_is_read_at_its_last_real_token(tmp_path, padding):
    model, tokenizer = tiny_text_model(tmp_path, "GPT2ForSequenceClassification")
    edit_json(tmp_path / "config.json", pad_token_id=padding)
    with torch.no_grad():
        alone = [model(tokenizer(text, return_tensors="pt").input_ids).logits[0] for text in TEXTS]
        found = embed(tmp_path, TEXTS)
        np.testing.assert_allclose(found.logits, alone, atol=1e-5)
        np.testing.assert_allclose(model.score(torch.tensor(found.latent)), alone, atol=1e-5)


PROMPT = {"prompts": {"query": "query : "}, "default_prompt_name": "query"}
POOLINGS = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")


@pytest.mark.parametrize(
    "options",
    [
        {"pooling": POOLINGS},
        {"pooling": POOLINGS, "include_prompt": False, **PROMPT},
        {"truncate_dim": 5, **PROMPT},
    ],
)
def test_the_embedding_is_that_of_sentence_transformers(tmp_path, options):
    from sentence_transformers import SentenceTransformer

    folder = sentence_model(tmp_path, **options)
    expected = SentenceTransformer(str(folder)).encode(TEXTS)
    np.testing.assert_allclose(embed(folder, TEXTS).latent, expected, atol=1e-4)


def test_a_model_of_format_1_keeps_running_its_backbone_without_the_prompt(tmp_path):
    folder = sentence_model(tmp_path)
    fitted = Detector(["pretrained:knn"], backbone=folder).fit(TEXTS)
    fitted.save(tmp_path / "m")
    edit_json(folder / "config_sentence_transformers.json", **PROMPT)
    with pytest.raises(InputError, match="differs in its pooling and prompt"):
        oodit.load(tmp_path / "m").outlier_score(TEXTS)

    def as_migrated(manifest, arrays):
        (part,) = (each for each in manifest["objects"] if each["type"].endswith("/pretrained"))
        part["type"], part["state"]["settings"] = "format-1/pretrained", None

    old = rewritten(tmp_path / "m", as_migrated)
    np.testing.assert_allclose(
        oodit.load(old).outlier_score(["rain"]), fitted.outlier_score(["rain"])
    )


def test_the_fingerprint_covers_what_decides_the_output_and_no_more(tmp_path):
    tiny_image_model(tmp_path / "net")
    fitted = Detector(["pretrained:knn"], backbone=tmp_path / "net").fit(PHOTOS)
    fitted.save(tmp_path / "m")
    safetensors.torch.save_file({"step": torch.ones(1)}, tmp_path / "net" / "optimizer.safetensors")
    edit_json(tmp_path / "net" / "config.json", transformers_version="9.9")
    assert oodit.load(tmp_path / "m").outlier_score([photo(99)]) == fitted.outlier_score(
        [photo(99)]
    )
    edit_json(tmp_path / "net" / "preprocessor_config.json", image_mean=[0, 0, 0])
    with pytest.raises(InputError, match=r"differs in its preprocessor_config\.json"):
        oodit.load(tmp_path / "m").outlier_score(PHOTOS)


@pytest.mark.filterwarnings("ignore")
def test_the_fingerprint_covers_the_external_data_of_an_onnx_file(tmp_path):
    torch.onnx.export(
        torch.nn.Linear(6, 300),
        (torch.zeros(1, 6),),
        tmp_path / "net.onnx",
        dynamo=True,
        verbose=False,
    )
    Detector(["pretrained:knn"], backbone=tmp_path / "net.onnx").fit(blobs(40)[0]).save(
        tmp_path / "m"
    )
    data = tmp_path / "net.onnx.data"
    data.write_bytes(bytes(data.stat().st_size))
    with pytest.raises(InputError, match="differs in its external data"):
        oodit.load(tmp_path / "m").outlier_score(blobs(4)[0])


def test_backbone_moves_only_the_one_that_it_matches(tmp_path):
    for seed, name in enumerate("abc"):
        tiny_image_model(tmp_path / name, seed=seed)
    fitted = Detector([f'pretrained(backbone="{tmp_path / name}"):knn' for name in "ab"]).fit(
        PHOTOS
    )
    fitted.save(tmp_path / "m")
    shutil.move(tmp_path / "b", tmp_path / "moved")
    loaded = oodit.load(tmp_path / "m", backbone=tmp_path / "moved")
    assert loaded.outlier_score([photo(99)]) == fitted.outlier_score([photo(99)])
    with pytest.raises(InputError, match=r"none of the model's backbones.* needs a new fit"):
        oodit.load(tmp_path / "m", backbone=tmp_path / "c")


def test_a_checkpoint_with_other_keys_is_refused(tmp_path):
    model, _ = tiny_image_model(tmp_path)
    renamed = {f"module.net.{key}": tensor for key, tensor in model.state_dict().items()}
    safetensors.torch.save_file(renamed, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="does not match its architecture"):
        Detector(backbone=tmp_path).fit(PHOTOS)


def test_a_backbone_that_is_random_in_eval_mode_is_refused(tmp_path):
    tiny_image_model(tmp_path)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.ViTMAEConfig(image_size=32, patch_size=8, initializer_range=0.5, **sizes)
    transformers.ViTMAEModel(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="random even in eval mode"):
        Detector(backbone=tmp_path).fit(PHOTOS)


def test_a_backbone_of_the_wrong_kind_is_refused(tmp_path):
    tiny_text_model(tmp_path)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.CLIPConfig(text_config=sizes | {"vocab_size": 99}, vision_config=sizes)
    transformers.CLIPModel(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"\(CLIPModel\) cannot embed text"):
        Detector(backbone=tmp_path).fit(TEXTS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "is_foreign"),
    [
        ("Could you please tell me when my parcel with the new shoes will arrive", False),
        ("Können Sie mir bitte sagen, wann mein Paket mit den neuen Schuhen ankommt", True),
        ("Подскажите, пожалуйста, когда придёт моя посылка", True),
        ("请问饺子哪里有卖，蛋糕和葡萄多少钱", True),  # noqa: RUF001
    ],
)
def test_a_language_that_the_backbone_cannot_read_is_named(text, is_foreign):
    needs_hub("text")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", OoditWarning)
        Detector().fit([f"{text} {number}" for number in range(25)])
    assert any("language" in str(one.message) for one in caught) == is_foreign


@pytest.mark.slow
def test_a_cached_backbone_needs_no_answer_from_the_hub(tmp_path):
    repository, commit = tmp_path / "cache" / "models--team--net", "a" * 40
    tiny_text_model(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    program = (
        "import oodit; print(oodit.Detector(backbone='team/net').fit(['rain', 'days']).info())"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "no_proxy": "*"}
        environment = os.environ | hub | {"HF_HUB_CACHE": str(tmp_path / "cache")}
        done = subprocess.run(
            [sys.executable, "-c", program],
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert commit in done.stdout, done.stderr
        silent.setblocking(False)
        requests = []
        with contextlib.suppress(BlockingIOError):
            while True:
                with silent.accept()[0] as connection:
                    requests.append(connection.recv(200))
    assert sum(b"team/net" in request for request in requests) == 1
