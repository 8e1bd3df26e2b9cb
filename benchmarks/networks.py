"""`Detector(network=...)` against the usual detectors on a user's own classifier.

It needs pytorch-ood, so run it in the peers' environment.
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

import oodit
from benchmarks.caching import kept
from benchmarks.markdown import print_table
from benchmarks.peers import pytorch_ood_detectors
from benchmarks.trained_networks import NetworkTask, network_tasks
from oodit.core import Encoding
from oodit.kinds.loading import batches
from oodit.numerics.ranking import auroc


def usual_scorers(training: Encoding, labels: Any) -> dict[str, Any]:
    """pytorch-ood's, with their defaults, as functions of the last hidden layer."""
    peers = pytorch_ood_detectors()
    head = torch.nn.Linear(*training.head.weights.shape).requires_grad_(False)
    head.weight.copy_(torch.tensor(training.head.weights.T))
    head.bias.copy_(torch.tensor(training.head.bias))
    z, y = torch.tensor(training.latent), torch.tensor(labels)

    def on_maps(detector: Any) -> Any:
        return lambda rows: detector.predict_feature_maps(rows[..., None, None])

    def on_logits(detector: Any) -> Any:
        return lambda rows: detector.predict_logits(head(rows))

    flat_head = torch.nn.Sequential(torch.nn.Flatten(), head)
    vim = peers.ViM(None, d=z.shape[1] // 2, w=head.weight, b=head.bias)
    unit = torch.nn.functional.normalize
    nearest = peers.KNN(None, k=10).fit_features(unit(z), y)
    return {
        "MSP": on_logits(peers.MaxSoftmax(None)),
        "energy": on_logits(peers.EnergyBased(None)),
        "GEN": on_logits(peers.GEN(None)),
        "ReAct": on_maps(peers.ReAct(None, flat_head).fit_feature_maps(z, y)),
        "ASH": on_maps(peers.ASH(None, flat_head)),
        "SCALE": on_maps(peers.SCALE(None, flat_head)),
        "Mahalanobis": peers.Mahalanobis(None).fit_features(z, y).predict_features,
        "RMD": peers.RMD(None).fit_features(z, y).predict_features,
        "k-NN": lambda rows: nearest.predict_features(unit(rows)),
        "ViM": vim.fit_features(z, y).predict_features,
        "NNGuide": peers.NNGuide(None, head).fit_features(z, y).predict_features,
        "fDBD": peers.fDBD(None, head).fit_features(z).predict_features,
    }


def measure(task: NetworkTask) -> dict[str, Any]:
    start, detector = (
        time.process_time(),
        oodit.Detector(network=task.network, backbone=task.backbone),
    )
    model = detector.fit(task.train, task.labels, task.calibration)._fitted
    seconds = time.process_time() - start

    def read(data: Any) -> tuple[Encoding, Any]:
        scored = [model.score(batch) for batch in batches(model.open(data), model.kind)]
        encoding = Encoding.join([piece.encodings["network"] for piece in scored])
        return encoding, np.concatenate([piece.scores for piece in scored])

    last_layer = model.ensemble.representations["network"]
    training = Encoding.join([*map(last_layer.encode, batches(model.open(task.train), model.kind))])
    scorers = usual_scorers(training, np.unique(task.labels, return_inverse=True)[1])

    def scores(data: Any) -> dict[str, Any]:
        encoding, ours = read(data)
        latent = torch.tensor(encoding.latent)
        return {"oodit": ours} | {
            name: score(latent).numpy().ravel() for name, score in scorers.items()
        }

    known = scores(task.known)
    return {
        "seconds": seconds,
        "false_alarm_rate": float(np.mean(known["oodit"] > -detector.offset_)),
        "auroc": {
            name: {method: auroc(known[method], odd) for method, odd in scores(data).items()}
            for name, data in task.unknown.items()
        },
    }


def main(data: Path) -> None:
    columns, alarms, times = {}, [], []
    for task in network_tasks(data):
        found = kept(f"network {task.name}", lambda task=task: measure(task))
        columns |= {f"{task.name} > {name}": areas for name, areas in found["auroc"].items()}
        alarms += [f"{found['false_alarm_rate']:.1%}"] * len(found["auroc"])
        times += [f"{found['seconds']:.0f} s"] * len(found["auroc"])
    methods = list(next(iter(columns.values())))
    areas = 100 * np.array([[column[method] for column in columns.values()] for method in methods])
    lead = areas[0] - areas[1:].max(axis=0)
    rows = [
        [name, *(f"{value:.1f}" for value in (*values, values.mean()))]
        for name, values in zip(
            [*methods, "oodit's lead over the best"], [*areas, lead], strict=True
        )
    ]
    rows += [["oodit's false alarms", *alarms, ""], ["oodit's fit, on one core", *times, ""]]
    print_table(["AUROC", *columns, "mean"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
