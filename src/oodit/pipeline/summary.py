"""What `oodit info` says of a model, as plain data."""

from typing import Any

from oodit.components.representations.pretrained import Pretrained
from oodit.pipeline.calibration import GUARANTEES
from oodit.pipeline.model import Model


def summarise(model: Model, alpha: float, format_version: int) -> dict[str, Any]:
    calibration, schema, forward = model.calibration, model.schema, model.forward
    summary: dict[str, Any] = {
        "format_version": format_version,
        "kind": schema.kind,
        "input": schema.describe(),
        "network": None if model.network is None else model.network.title,
        "views": [view.name for view in model.ensemble.views],
        "view_weights": model.fusion.trust.tolist(),
        "views_chosen_for": model.choice,
        "classes": model.class_names,
        "seed": model.seed,
        "n_training": model.n_training,
        "n_sampled": model.n_sampled,
        "contamination": model.contamination,
        "n_set_aside": model.n_set_aside,
        "n_calibration": len(calibration),
        "calibration": calibration.method,
        "guarantee": _guarantee(model, alpha) + _after_updates(model),
        "alpha": alpha,
        "smallest_p_value": 1 / (len(calibration) + 1),
        "false_alarm_range": list(
            forward.range(alpha) if forward else calibration.false_alarm_range(alpha)
        ),
        "forward_false_alarm_rate": forward.rate(alpha) if forward else None,
        "drifting_columns": forward.columns if forward else [],
        "held_out_by_class": _by_class(model, alpha),
        "added": None if model.additions is None else model.additions.summary(),
        "backbones": [
            {
                "location": part.location,
                "revision": part.revision,
                "fingerprint": part.fingerprint,
                "precision": part.arithmetic,
            }
            for part in model.parts()
            if isinstance(part, Pretrained)
        ],
        "reveals": _reveals(model),
    }
    return summary | schema.summary()


def _guarantee(model: Model, alpha: float) -> str:
    calibration = model.calibration
    if calibration.method == "forward":
        return GUARANTEES["forward"]
    if model.forward is not None:
        return (
            "none (the rows drift in time): fitted on the earlier training rows, these views flag "
            f"{model.forward.rate(alpha):.1%} of the later ones. Fit with --time"
        )
    if calibration.method == "given":
        return GUARANTEES["given"]
    guarantee = GUARANTEES[calibration.method]
    if model.contamination:
        dropped = calibration.trimmed / (len(calibration) + calibration.trimmed)
        guarantee = (
            f"approximate (contamination): the {calibration.trimmed:,} highest held-out scores "
            "were dropped as anomalies. If they were, the false-alarm rate is about alpha; if "
            f"none was, it is up to {alpha + (1 - alpha) * dropped:.1%}. Recalibrate on clean data "
            "for an exact guarantee"
        )
    if model.grouped:
        guarantee += ". Whole groups were held out, so with few or unequal groups it is approximate"
    return guarantee


def _after_updates(model: Model) -> str:
    additions, sentences = model.additions, []
    if additions is not None and additions.classes:
        sentences.append("Each added class is cross-fitted on its own inputs")
    if additions is not None and additions.narrow_calibration is not None:
        sentences.append(
            "The view of bad examples takes a part of alpha, and is calibrated on the stored "
            "training inputs, so that part is approximate until you recalibrate"
        )
    return "".join(f". {sentence}" for sentence in sentences)


def _by_class(model: Model, alpha: float) -> dict[str, dict[str, int]]:
    """Measured on the calibration inputs, and no guarantee."""
    flagged, held = model.calibration.flagged_by_class(alpha, len(model.class_names))
    return {
        str(name): {"n": int(held[label]), "flagged": int(flagged[label])}
        for label, name in enumerate(model.class_names)
        if held[label]
    }


def _reveals(model: Model) -> list[str]:
    """What someone who has the file can learn of the training data."""
    ensemble = model.ensemble
    stored = {
        ensemble.representations[v.key].name for v in ensemble.views if v.scorer.stores_examples
    }
    found = [
        "training inputs themselves, in a form that is easy to turn back"
        if name == "raw"
        else f"the {name} encodings of training inputs, from which much can be recovered"
        for name in sorted(stored)
    ]
    if model.examples is not None:
        count = len(model.examples.previews)
        found.append(
            f"{count} small training examples, for reports (--no-examples leaves them out)"
        )
    if (known := model.known_inputs) is not None and (known.excerpts or not known.are_numbered):
        what = "the start and the id" if known.excerpts else "the id"
        found.append(
            f"{what} of {len(known.ids):,} training inputs (--no-examples leaves them out)"
        )
    if model.additions is not None:
        found.append("the encodings of the inputs that updates added")
    if len(model.training_digests):
        found.append("hashes of a few training inputs, against which a guess can be checked")
    return [*found, *model.schema.reveals(), "statistics and weights learnt from the data"]
