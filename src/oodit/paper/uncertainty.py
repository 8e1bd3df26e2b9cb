"""Figure 1: aleatoric and epistemic uncertainty of a deep network with a Laplace approximation."""

from typing import Any

import numpy as np

from oodit.core import Encoding
from oodit.methods.scorers import SCORERS
from oodit.paper import figures
from oodit.paper.run import Run

PREDICTOR = "laplace(hidden=[64,64,64],members=256)"
_PER_CLASS, _SEPARATION, _REACH = 250, 1.2, 9.0


def run_uncertainty(run: Run) -> dict[str, Any]:
    labels = np.repeat([0, 1], _PER_CLASS)
    points = np.random.default_rng(run.seed).normal(size=(len(labels), 2)).astype(np.float32)
    points[:, 0] += _SEPARATION * (2 * labels - 1)
    predictor = SCORERS.build(PREDICTOR)
    predictor.fit(Encoding(points), labels, run.seed)

    axis = np.linspace(-_REACH, _REACH, run.size.grid, dtype=np.float32)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    opinion = predictor.predict_classes(Encoding(grid))
    maps = {"aleatoric": opinion.aleatoric, "epistemic": opinion.epistemic}
    figures.uncertainty_maps(run, points, labels, axis, maps)

    across, along = np.abs(grid).T
    regions = {
        "overlap": (across < 0.4) & (along < 1),
        "class_cores": (np.abs(across - 2.2) < 0.4) & (along < 1),
        "far_between_classes": (across < 3) & (along > 7),
        "far_behind_a_class": (across > 7) & (along < 3),
    }
    means = {
        measure: {region: float(values[inside].mean()) for region, inside in regions.items()}
        for measure, values in maps.items()
    }
    return {"predictor": PREDICTOR, **means}
