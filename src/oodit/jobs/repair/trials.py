"""How accurate a network is on held-out inputs, and how well it tells them from made outliers."""

from typing import Any, NamedTuple

import numpy as np
import torch

from oodit.core import Array, Encoding, runtime
from oodit.jobs.repair.examples import Examples
from oodit.methods.scorers.logits import Energy, Msp
from oodit.methods.scorers.neighbours import Knn
from oodit.numerics.networks.remembering import Remembering, outliers_for
from oodit.numerics.networks.training import seeded
from oodit.numerics.ranking import auroc

_BATCH, _REFERENCE, _NEIGHBOURS = 64, 2000, 10


class Outputs(NamedTuple):
    latent: Array
    logits: Array


class Trial(NamedTuple):
    #: The share of the fine-tuning's change to the weights that is kept.
    strength: float
    accuracy: float
    #: By the name of each detector.
    aurocs: dict[str, float]
    known: Outputs
    outliers: Outputs

    @property
    def detection(self) -> float:
        return float(np.mean(list(self.aurocs.values())))

    def figures(self) -> dict[str, Any]:
        return {
            "strength": self.strength,
            "accuracy": self.accuracy,
            "detection": self.detection,
            "aurocs": self.aurocs,
        }


def try_out(
    model: Remembering, learnt: Examples, held: Examples, strength: float, seed: int
) -> Trial:
    with seeded(seed + 1):  # the same outliers in each trial, and not those of the fine-tuning
        sample = learnt.by_length(torch.randperm(len(learnt))[:_REFERENCE])
        reference = outputs_of(model, learnt, sample)
        rows = held.by_length(torch.randperm(len(held)))
        known, outliers = (
            outputs_of(model, held, rows),
            outputs_of(model, held, rows, as_outliers=True),
        )
    ours, theirs = (usual_scores(each, reference) for each in (known, outliers))
    accuracy = float(np.mean(known.logits.argmax(axis=1) == held.labels[rows].numpy()))
    aurocs = {name: auroc(ours[name], theirs[name]) for name in ours}
    return Trial(strength, accuracy, aurocs, known, outliers)


def usual_scores(outputs: Outputs, reference: Outputs) -> dict[str, Array]:
    """Those that need nothing but the network's last layer. Higher is stranger."""
    scorers = {"msp": Msp(), "energy": Energy(), "knn": Knn(k=_NEIGHBOURS, metric="cosine")}
    scorers["knn"].fit(Encoding(*reference), None, 0)
    return {name: scorer.score(Encoding(*outputs)) for name, scorer in scorers.items()}


def outputs_of(
    model: Remembering, examples: Examples, rows: Any, as_outliers: bool = False
) -> Outputs:
    pieces = []
    with torch.no_grad():
        for some in rows.split(_BATCH):
            arguments = examples.arguments(some, runtime.torch_device())
            found = model.read(outliers_for(arguments) if as_outliers else arguments)
            pieces.append([each.nan_to_num().cpu().numpy() for each in found])
    return Outputs(*map(np.concatenate, zip(*pieces, strict=True)))
