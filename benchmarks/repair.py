"""`oodit.repair`, beside the network as given and the same fine-tuning with no penalty."""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import oodit
from benchmarks.caching import CACHE, kept
from benchmarks.markdown import print_table
from benchmarks.tasks import near_intents
from benchmarks.trained_networks import (
    CALIBRATION,
    TEXT_MODEL,
    NetworkTask,
    image_task,
    papers_mlp,
    resnet,
    small_cnn,
)
from oodit.fitting.settings import Settings
from oodit.jobs.repair.repair import run_repair
from oodit.jobs.repair.trials import Outputs, usual_scores
from oodit.numerics.networks.remembering import Remembering
from oodit.numerics.ranking import auroc
from oodit.options import Options

SEEDS, REFERENCE = 3, 5000


def mlp(data: Path) -> NetworkTask:
    task = image_task("mlp-mnist", papers_mlp, data, "mnist", list(range(10)), "fashion-mnist")
    for name in ("notmnist", "emnist-letters"):
        task.unknown[name] = np.load(data / "not-digits" / f"{name}.npz")["x"]
    return task


def cnn(data: Path) -> NetworkTask:
    return image_task("cnn-digits-0-5", small_cnn, data, "mnist", list(range(6)))


def minilm(data: Path) -> NetworkTask:
    """All its layers are fine-tuned, for two passes."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    task, folder = near_intents(data), CACHE / "minilm-fine-tuned"
    rows, names = task.train.sample(frac=1, random_state=0), sorted(set(task.train.label))
    held, train, known = (
        (list(each.text), np.searchsorted(names, each.label))
        for each in (rows[:CALIBRATION], rows[CALIBRATION:], task.known)
    )
    if not folder.exists():
        torch.manual_seed(0)
        tokenizer = AutoTokenizer.from_pretrained(TEXT_MODEL)
        model = AutoModelForSequenceClassification.from_pretrained(
            TEXT_MODEL, num_labels=len(names)
        )
        groups = [
            {"params": model.bert.parameters()},
            {"params": model.classifier.parameters(), "lr": 5e-3},
        ]
        optimiser = torch.optim.Adam(groups, 1e-4)
        by_length = np.array_split(np.argsort([*map(len, train[0])]), len(train[0]) // 64)
        for place in torch.cat([torch.randperm(len(by_length)) for _ in range(2)]):
            texts = [train[0][row] for row in by_length[place]]
            labels = torch.tensor(train[1][by_length[place]])
            optimiser.zero_grad()
            model(
                **tokenizer(texts, padding=True, return_tensors="pt"), labels=labels
            ).loss.backward()
            optimiser.step()
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    unknown = {"the other intents": list(task.unknown[""].text)}
    return NetworkTask("minilm", folder, *train, held[0], known[0], unknown, held[1], known[1])


def outputs(task: NetworkTask, network: torch.nn.Module, inputs: Any) -> Outputs:
    if isinstance(inputs, list):
        from transformers import AutoTokenizer

        tokenize = partial(
            AutoTokenizer.from_pretrained(task.network), padding=True, return_tensors="pt"
        )
        calls = [dict(tokenize(inputs[at : at + 100])) for at in range(0, len(inputs), 100)]
    else:
        pixels = torch.tensor(inputs) / 255
        pixels = pixels[:, None] if pixels.ndim == 3 else pixels.movedim(3, 1)
        calls = [{0: each} for each in pixels.split(100)]
    model = Remembering(network.eval(), calls[0].get(0, calls[0]))
    with torch.no_grad():
        pieces = zip(*map(model.read, calls), strict=True)
        return Outputs(*(torch.cat(each).numpy() for each in pieces))


def figures(task: NetworkTask, network: torch.nn.Module) -> dict[str, float]:
    """The accuracy, and for each unknown set the best AUROC of MSP, energy and k-NN."""
    read = partial(outputs, task, network)
    reference, known = read(task.train[:REFERENCE]), read(task.known)
    found = {"accuracy": float(np.mean(known.logits.argmax(axis=1) == task.known_labels))}
    usual = usual_scores(known, reference)
    for name, inputs in task.unknown.items():
        scores = usual_scores(read(inputs), reference)
        found[name] = max(auroc(usual[method], scores[method]) for method in usual)
    return found


def measure(task: NetworkTask, way: str, seed: int) -> dict[str, float]:
    start, network, strength = time.process_time(), task.network, 0.0
    if way == "repaired":
        held = {"calibration": task.calibration, "calibration_y": task.calibration_labels}
        done = oodit.repair(network, task.train, task.labels, random_state=seed, **held)
        network, strength = done.network, done.to_dict()["strength"]
    elif way == "control":
        options = Options(network=network, random_state=seed)
        settings = Settings.of(options, task.train, task.labels, None, task.calibration)
        held_out = Settings.of(options, task.calibration, task.calibration_labels, None)
        network, strength = run_repair(task.train, settings, held_out, penalty=0).network, 1.0
    elif isinstance(network, Path):
        from transformers import AutoModelForSequenceClassification

        network = AutoModelForSequenceClassification.from_pretrained(network)
    seconds = time.process_time() - start
    return figures(task, network) | {"strength": strength, "seconds": seconds}


def main() -> None:
    tasks = {task.__name__: task for task in (mlp, cnn, resnet, minilm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=tasks, default=tasks)
    parser.add_argument("--seeds", nargs="*", type=int, default=range(SEEDS))
    parser.add_argument("--ways", nargs="*", default=["as given", "control", "repaired"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    CACHE.mkdir(exist_ok=True)
    for name in arguments.only:
        task, rows = tasks[name](arguments.data), []
        for way in arguments.ways:
            seeds = [0] if way == "as given" else arguments.seeds
            runs = [kept(f"repair {name} {way} {s}", partial(measure, task, way, s)) for s in seeds]
            *shares, strength, seconds = pd.DataFrame(runs).mean()
            rows.append(
                [way, *(f"{100 * s:.2f}" for s in shares), f"{strength:.2f}", f"{seconds:.0f} s"]
            )
        print_table([task.name, "accuracy", *task.unknown, "strength", "time"], rows)


if __name__ == "__main__":
    main()
