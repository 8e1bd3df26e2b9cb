"""Plain classifiers, as a user might bring them, each with its task. They are trained once."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import nn

from benchmarks.caching import CACHE
from benchmarks.resnet import ResNet20
from benchmarks.tasks import idx, near_intents

IMAGES, EPOCHS = 10_000, 3
#: Known inputs that the network never saw: so many to calibrate on, and at most so many to test.
CALIBRATION, TEST = 1000, 4000
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass
class NetworkTask:
    name: str
    #: A torch module, or the folder of a Hugging Face classifier.
    network: Any
    train: Any
    labels: Any
    calibration: Any
    known: Any
    unknown: dict[str, Any]
    calibration_labels: Any = None
    known_labels: Any = None
    backbone: str | None = None


def small_cnn(classes: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, classes)),
    )


def papers_mlp(classes: int) -> nn.Module:
    widths = [784, 512, 256, 128, 64, 32]
    hidden = [(nn.Linear(widths[i], widths[i + 1]), nn.ReLU()) for i in range(len(widths) - 1)]
    return nn.Sequential(nn.Flatten(), *sum(hidden, ()), nn.Linear(widths[-1], classes))


def _train(module: nn.Module, inputs: torch.Tensor, labels: Any, epochs: int) -> None:
    optimiser, targets = torch.optim.Adam(module.parameters(), 1e-3), torch.tensor(labels).long()
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(module(inputs[rows]), targets[rows]).backward()
            optimiser.step()


def image_task(
    name: str, build: Any, data: Path, collection: str, classes: list[int], other: str | None = None
) -> NetworkTask:
    (images, y), (test, test_y) = idx(data, collection, "train"), idx(data, collection, "t10k")
    images, y = images[np.isin(y, classes)], np.searchsorted(classes, y[np.isin(y, classes)])
    torch.manual_seed(0)
    network, path = build(len(classes)), CACHE / f"{name}.pt"
    if not path.exists():
        _train(network, torch.tensor(images[:IMAGES, None]) / 255, y[:IMAGES], EPOCHS)
        torch.save(network.state_dict(), path)
    network.load_state_dict(torch.load(path))
    is_known = np.isin(test_y, classes)
    unknown = {other: idx(data, other, "t10k")[0]} if other else {"the rest": test[~is_known]}
    return NetworkTask(
        name,
        network.eval(),
        images[:IMAGES],
        y[:IMAGES],
        images[IMAGES : IMAGES + CALIBRATION],
        test[is_known][:TEST],
        {key: inputs[:TEST] for key, inputs in unknown.items()},
        y[IMAGES : IMAGES + CALIBRATION],
        np.searchsorted(classes, test_y[is_known][:TEST]),
    )


def _small_photos(images: Any) -> Any:
    return np.stack([each.convert("RGB").resize((32, 32), Image.BILINEAR) for each in images])


def resnet(data: Path) -> NetworkTask:
    def part(name: str) -> tuple[Any, Any]:
        rows = pd.read_parquet(data / "networks" / "cifar" / f"{name}.parquet")
        images = _small_photos(Image.open(io.BytesIO(cell["bytes"])) for cell in rows.image)
        return images, pd.factorize(rows.label, sort=True)[0] if "label" in rows else None

    train, held, known = map(part, ("train", "calibration", "known"))
    unknown = {
        "CIFAR-100": part("unknown")[0],
        "clothes": _small_photos(
            map(Image.fromarray, idx(data, "fashion-mnist", "t10k")[0][:1000])
        ),
        "steel": _small_photos(map(Image.open, sorted((data / "tasks/steel").rglob("*.jpg")))),
    }
    network = ResNet20(data / "networks" / "resnet20.safetensors")
    return NetworkTask("resnet-20", network, *train, held[0], known[0], unknown, held[1], known[1])


def _train_head(folder: Path, texts: list[str], labels: Any) -> None:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    names = sorted(set(labels))
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(
        TEXT_MODEL, id2label=dict(enumerate(names))
    )
    tokenizer, states = AutoTokenizer.from_pretrained(TEXT_MODEL), []
    with torch.no_grad():
        for start in range(0, len(texts), 100):
            tokens = tokenizer(texts[start : start + 100], padding=True, return_tensors="pt")
            states.append(model.eval().bert(**tokens).last_hidden_state[:, :1].clone())
    head = nn.Sequential(model.bert.pooler, model.classifier)
    _train(head, torch.cat(states), np.searchsorted(names, labels), 10)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _text_task(data: Path) -> NetworkTask:
    task, folder = near_intents(data), CACHE / "minilm-intents"
    rows = task.train.sample(frac=1, random_state=0)
    held, train = rows[:CALIBRATION], rows[CALIBRATION:]
    if not folder.exists():
        _train_head(folder, list(train.text), train.label.to_numpy(str))
    unknown = {
        "other intents": list(task.unknown[""].text),
        "out of scope": list(pd.read_csv(data / "tasks" / "clinc150" / "unknown.csv").text),
    }
    texts = (list(train.text), train.label.to_numpy(str), list(held.text), list(task.known.text))
    return NetworkTask("minilm-intents", folder, *texts, unknown)


def network_tasks(data: Path) -> Iterator[NetworkTask]:
    CACHE.mkdir(exist_ok=True)
    yield image_task("cnn-digits-0-5", small_cnn, data, "mnist", list(range(6)))
    yield image_task("cnn-fashion-0-5", small_cnn, data, "fashion-mnist", list(range(6)))
    yield image_task("cnn-fashion-0123789", small_cnn, data, "fashion-mnist", [0, 1, 2, 3, 7, 8, 9])
    yield image_task("mlp-mnist", papers_mlp, data, "mnist", list(range(10)), "fashion-mnist")
    yield _text_task(data)
    yield resnet(data)
    yield replace(resnet(data), name="resnet-20, no backbone", backbone="none")
