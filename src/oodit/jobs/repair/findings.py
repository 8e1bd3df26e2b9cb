"""What a repair did, in figures, in words and as the points of its charts."""

from typing import Any

import numpy as np

from oodit.jobs.audit.charts import histogram
from oodit.jobs.repair.repair import MOST_ACCURACY_LOST, Repair
from oodit.jobs.repair.trials import Trial

_POINTS = 400


def figures_of(repair: Repair, has_calibration: bool) -> dict[str, Any]:
    original, chosen = repair.trials[0], repair.chosen
    if chosen.strength:
        headline = "The repaired network is better at telling outliers"
        advice = [
            f"At a strength of {chosen.strength:g}, its AUROC goes from {original.detection:.3f} "
            f"to {chosen.detection:.3f}, and its accuracy from {original.accuracy:.1%} to "
            f"{chosen.accuracy:.1%}.",
            "That carries over to inputs that are far from your data, but hardly to new classes "
            "that resemble yours. To measure it on real unknown inputs, run an audit.",
            "A detector of the old network does not fit this one, so fit it again.",
        ]
    else:
        headline = "No strength is better, so your network is unchanged"
        is_costly = (
            min(each.accuracy for each in repair.trials) < original.accuracy - MOST_ACCURACY_LOST
        )
        why = (
            "gains on that without losing over half a point of accuracy"
            if is_costly
            else "gains on that"
        )
        advice = [f"Its AUROC on made outliers is {original.detection:.3f}, and no strength {why}."]
    if not has_calibration:
        advice.append(
            "If the network was trained on the inputs that were held out, its accuracy on new ones "
            "is lower than this. Calibration data that it has not seen gives a fairer choice."
        )
    return {
        "headline": headline,
        "advice": advice,
        "repaired": bool(chosen.strength),
        "strength": chosen.strength,
        "before": original.figures(),
        "after": chosen.figures(),
        "trials": [each.figures() for each in repair.trials],
        "n_training": repair.n_training,
        "n_held_out": len(original.known.logits),
    }


def charts_of(repair: Repair) -> dict[str, Any]:
    shown = {"before": repair.trials[0]} | (
        {"after": repair.chosen} if repair.chosen.strength else {}
    )
    return {"latents": {name: _latent(trial) for name, trial in shown.items()}}


def _latent(trial: Trial) -> dict[str, Any]:
    """On the two main axes of the known inputs, from 0 to 1; and how sure the network is."""
    from scipy.special import softmax

    sides = {"known": trial.known, "unknown": trial.outliers}
    centre = trial.known.latent.mean(axis=0)
    axes = np.linalg.svd(trial.known.latent - centre, full_matrices=False)[2][
        [0, min(1, len(centre) - 1)]
    ]
    points = {name: (side.latent[:_POINTS] - centre) @ axes.T for name, side in sides.items()}
    low, high = np.quantile(np.vstack(list(points.values())), [0.005, 0.995], axis=0)
    shares = {name: (each - low) / np.maximum(high - low, 1e-12) for name, each in points.items()}
    return {
        "points": {name: each.clip(0, 1).round(3).tolist() for name, each in shares.items()},
        "confidence": histogram(
            *(softmax(side.logits, axis=1).max(axis=1) for side in sides.values())
        ),
    }
