"""Small seeded data for the tests."""

import functools
import gzip
import struct
import tracemalloc
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

#: The default backbones.
USUAL_BACKBONES = {
    "images": "facebook/dinov2-small",
    "text": "sentence-transformers/all-MiniLM-L6-v2",
}


def blobs(rows, width=6, seed=0, classes=3):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    centres = 4 * np.random.default_rng(99).normal(size=(classes, width))
    return centres[labels] + random.normal(size=(rows, width)), labels


#: 60 inputs like `blobs`, then 20 unlike them.
MIXED = np.vstack([blobs(60, seed=1)[0], blobs(20, seed=2)[0] + 5])


class Digits(NamedTuple):
    train: Any
    labels: Any
    known: Any
    known_labels: Any
    unknown: Any


@functools.cache
def digits(images=False):
    """0 to 5 are known, 6 to 9 unknown."""
    X, y = load_digits(return_X_y=True)
    X = np.rint(X * 255 / 16).astype(np.uint8).reshape(-1, 8, 8) if images else X
    chosen = np.random.default_rng(0).random(len(y)) < 0.7
    train, known = (y < 6) & chosen, (y < 6) & ~chosen
    return Digits(X[train], y[train], X[known], y[known], X[y >= 6])


def birds(rows, seed=0):
    """A table of every column type. Wing and mass go together."""
    random = np.random.default_rng(seed)
    species = random.choice(["Adelie", "Chinstrap"], rows)
    size = random.normal(size=rows) + 2 * (species == "Adelie")
    hatched = np.datetime64("2020-01-01") + random.integers(700, size=rows)
    return pd.DataFrame(
        {
            "species": species,
            "island": random.choice(["Île Dream", "Biscoe", "Torgersen"], rows),
            "bill_mm": (40 + 3 * random.normal(size=rows)).round(1),
            "wing_mm": (190 + 8 * size + random.normal(size=rows)).round(2),
            "mass_g": (3700 + 400 * size).round().astype(int),
            "ringed": random.random(rows) < 0.5,
            "hatched": hatched.astype(str),
            "site": random.choice(["007", "012", "105"], rows),
            "version": 1,
        }
    )


def every_column(rows, seed=0):
    """The types of column that `birds` lacks."""
    random = np.random.default_rng(seed)
    minutes = random.integers(9 * 60, 17 * 60, rows)
    return pd.DataFrame(
        {
            "load": random.normal(5, 1, rows).round(2),
            "arrival": [f"{m // 60:02}:{m % 60:02}" for m in minutes],
            "stay": [f"0:{s // 60}:{s % 60:02}" for s in random.integers(1200, 2400, rows)],
            "embedding": (np.arange(4) + random.normal(0, 0.3, (rows, 4))).round(3).tolist(),
            "note": sentences(rows, seed)[0],
            "picture": [photo(1000 * seed + row, (6, 6)) for row in range(rows)],
        }
    )


def with_rare_class(common, rare, seed=0):
    labels = np.repeat([0, 1], [common, rare])
    X = np.random.default_rng(seed).normal(size=(len(labels), 8))
    X[:, 0] += 6 * labels
    return X, labels


def thermal_images(count, side=32, seed=0, heat=0):
    """16 bits, of which a sliver is used. `heat` is that of one spot, in standard deviations."""
    pixels = np.random.default_rng(seed).normal(29_550, 8, (count, side, side))
    pixels[:, side // 3 : side // 2, side // 3 : side // 2] += 8 * heat
    return pixels.astype(np.uint16)


def photo(seed, size=(48, 40), tint=(1.0, 0.6, 0.3)):
    """Smooth, and unlike itself when turned."""
    coarse = np.random.default_rng(seed).random((3, 3, 1)) * np.linspace(0.3, 1, 3)[:, None, None]
    small = Image.fromarray((255 * coarse * tint).astype(np.uint8))
    return small.resize(size, Image.Resampling.BICUBIC)


def fabric(seed, size=(96, 80), flaw=None):
    """Stripes that differ in phase and noise. `flaw` is a stain's x and y, in shares."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(size[::-1])
    grey = 130 + 30 * np.sin(columns / 3 + random.uniform(0, 7)) + random.normal(0, 6, rows.shape)
    pixels = grey[..., None] * (1.0, 0.9, 0.7)
    if flaw is not None:
        pixels[stain(size, flaw)] = (20, 40, 250)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def stain(size, flaw):
    rows, columns = np.indices(size[::-1])
    return np.maximum(abs(columns / size[0] - flaw[0]), abs(rows / size[1] - flaw[1])) < 0.11


def photo_folder(folder, count, first_seed=0, classes=("warm", "cold"), size=(48, 40)):
    for number in range(count):
        name = classes[number % len(classes)]
        (folder / name).mkdir(parents=True, exist_ok=True)
        tint = (1.0, 0.6, 0.3) if name == "warm" else (0.3, 0.6, 1.0)
        photo(first_seed + number, size, tint).save(folder / name / f"{number:03}.png")
    return folder


def sentences(count, seed=0):
    random = np.random.default_rng(seed)
    forms = {
        "bank": ["please send {} dollars to my savings", "what is the balance of account {}"],
        "weather": ["will it rain in {} days", "is it colder than {} degrees outside"],
    }
    labels = random.choice(list(forms), count)
    return [random.choice(forms[name]).format(random.integers(1e4)) for name in labels], labels


def write_idx(path, array):
    content = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    content += array.astype(np.uint8).tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def tiny_image_model(folder, classes=None, seed=0, width=16):
    """A Hugging Face folder with random weights, which resizes to 36 and crops to 32."""
    import torch
    import transformers
    from transformers.models.bit.image_processing_pil_bit import BitImageProcessorPil

    config = transformers.Dinov2Config(
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=2,
        image_size=32,
        patch_size=8,
        num_labels=classes or 2,
        initializer_range=0.1,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        build = transformers.Dinov2ForImageClassification if classes else transformers.Dinov2Model
        model = build(config).eval()
    processor = BitImageProcessorPil(
        size={"shortest_edge": 36}, crop_size={"height": 32, "width": 32}
    )
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def tiny_text_model(folder, architecture="BertModel", width=16):
    """A Hugging Face folder with random weights, which knows the words of `sentences`."""
    import tokenizers
    import torch
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "query", ":"]
    words += sorted({word for text in sentences(50)[0] for word in text.split() if word.isalpha()})
    inner = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "[UNK]")
    )
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    if architecture.startswith("GPT2"):
        config = transformers.GPT2Config(
            vocab_size=len(words), n_embd=16, n_layer=1, n_head=2, bos_token_id=2, eos_token_id=3
        )
        special = {"eos_token": "[SEP]"}
    else:
        config = transformers.BertConfig(
            vocab_size=len(words),
            hidden_size=width,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=width,
            initializer_range=8 / width,
        )
        special = {"pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
        inner.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, unk_token="[UNK]", model_max_length=64, **special
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = getattr(transformers, architecture)(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def needs_hub(kind):
    """Skips only if its default backbone cannot be fetched. Any other failure is the test's."""
    from huggingface_hub import hf_hub_download

    name = USUAL_BACKBONES[kind]
    try:
        hf_hub_download(name, "model.safetensors")
    except Exception as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


class DistanceToMean:
    """A user's own part, for either side of a view."""

    def fit(self, Z, y):
        self.mean = Z.mean(axis=0)

    def transform(self, X):
        return X - self.mean

    def outlier_score(self, Z):
        return np.linalg.norm(Z - self.mean, axis=1)

    def state(self):
        return {"mean": self.mean}

    def restore(self, state):
        self.mean = state["mean"]


def fixed_module():
    """A user's network for `blobs`, whose weights depend on no generator."""
    import torch

    module = torch.nn.Sequential(torch.nn.Linear(6, 4), torch.nn.ReLU(), torch.nn.Linear(4, 3))
    for weights in module.parameters():
        weights.data = (torch.arange(weights.numel()) * 7 % 11 - 5).reshape(weights.shape) / 8
    return module


def small_cnn():
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = [
        nn.Conv2d(1, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Dropout(),
        nn.Flatten(),
    ]
    return nn.Sequential(*layers, nn.Linear(288, 16), nn.ReLU(), nn.Linear(16, 6))


def bytes_kept(build):
    build()  # imports and caches are not its own
    tracemalloc.start()
    try:
        return build(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def beers(rows, seed=0, breweries=300):
    """Each brewery has one town, and each town one state. Most breweries have only a few rows."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    towns, states = (
        fixed.integers(breweries // 2, size=breweries),
        fixed.integers(30, size=breweries),
    )
    brewery = random.integers(breweries, size=rows)
    codes = {"brewery": brewery, "town": towns[brewery], "state": states[towns[brewery]]}
    named = {name: [f"{name} no. {code}" for code in each] for name, each in codes.items()}
    return pd.DataFrame(named | {"strength": random.normal(5, 1, rows).round(1)})


def rides(rows, seed=0):
    """A total that is a sum, a borough that its zone decides, and two timestamps."""
    random = np.random.default_rng(seed)
    fare, zone = random.gamma(3, 4, rows).round(1), random.integers(40, size=rows)
    tip = np.where(random.random(rows) < 0.3, 0, random.uniform(0.1, 0.3, rows) * fare).round(2)
    seconds = np.sort(random.integers(30 * 86400, size=rows)) + seed * 30 * 86400
    start = pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s")
    taken = pd.to_timedelta((60 * fare * random.uniform(0.7, 1.3, rows)).round(), "s")
    return pd.DataFrame(
        {
            "start": start.astype(str),
            "end": (start + taken).astype(str),
            "fare": fare,
            "tip": tip,
            "total": (fare + tip).round(2),
            "zone": [f"Zone {chr(65 + number % 26)}{chr(97 + number // 26)}" for number in zone],
            "borough": np.array(["Bronx", "Queens", "Kings", "Richmond"])[zone % 4],
        }
    )
