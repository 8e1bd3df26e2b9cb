"""What `oodit info` says of a model, as plain data."""

from typing import Any

from oodit.methods.representations.pretrained import Pretrained
from oodit.model.model import Model


def summarise(model: Model, alpha: float, format_version: int) -> dict[str, Any]:
    calibrator, kind, own = model.calibrator, model.kind, model.kind.summary()
    known = model.accuracy
    summary: dict[str, Any] = {
        "format_version": format_version,
        "kind": kind.name,
        "input": kind.describe(),
        "network": _guarded(model),
        "views": [view.name for view in model.ensemble.views],
        "view_weights": model.fusion.trust.tolist(),
        "views_chosen_for": model.record.choice,
        "classes": model.classes.names,
        "accuracy": None if known is None else {"reference": known.accuracy, "n": known.count},
        "seed": model.record.seed,
        "n_training": model.record.n_training,
        "n_sampled": model.record.n_sampled,
        "contamination": model.record.contamination,
        "n_set_aside": model.record.n_set_aside,
        "alpha": alpha,
        "n_calibration": len(calibrator),
        "smallest_p_value": float(calibrator.levels[0]),
        "smallest_counted_p_value": calibrator.resolution,
        **calibrator.summary(alpha),
        "drifting_columns": model.record.drifting_columns,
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
        "reveals": _reveals(model, own.pop("reveals", [])),
    }
    summary["guarantee"] += _after_updates(model)
    return summary | own


def _guarded(model: Model) -> str | None:
    if model.outside is not None:
        return model.outside.title
    return None if model.network is None else model.network.source.network_name


def _after_updates(model: Model) -> str:
    additions, sentences = model.additions, []
    if additions is not None and additions.classes:
        sentences.append("Each added class is cross-fitted on its own inputs")
    if additions is not None and additions.narrow_calibration is not None:
        sentences.append(
            "The view of bad examples takes a part of alpha, and is calibrated on the known inputs "
            "that the model keeps, so that part is approximate until you recalibrate"
        )
    return "".join(f". {sentence}" for sentence in sentences)


def _by_class(model: Model, alpha: float) -> dict[str, dict[str, int]]:
    """Measured on the calibration inputs, and no guarantee."""
    flagged, held = model.calibrator.flagged_by_class(alpha, len(model.classes.names))
    return {
        str(name): {"n": int(held[label]), "flagged": int(flagged[label])}
        for label, name in enumerate(model.classes.names)
        if held[label]
    }


def _reveals(model: Model, of_kind: list[str]) -> list[str]:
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
    examples, known = model.explaining.examples, model.explaining.known_inputs
    optional = "(--no-examples leaves them out)"
    if examples is not None:
        found.append(f"{len(examples.previews)} small training examples, for reports {optional}")
    if known is not None and (known.excerpts or not known.are_numbered or model.kind.id_column()):
        what = "the start and the id" if known.excerpts else "the id"
        found.append(f"{what} of {len(known.ids):,} training inputs {optional}")
    found += model.outside.reveals() if model.outside else []
    if model.held_out is not None:
        found.append(f"the encodings of {len(model.held_out):,} calibration inputs, for updates")
    if model.additions is not None:
        found.append("the encodings of the inputs that updates added")
    if len(model.record.training_digests):
        found.append("hashes of a few training inputs, against which a guess can be checked")
    return [*found, *of_kind, "statistics and weights learnt from the data"]
