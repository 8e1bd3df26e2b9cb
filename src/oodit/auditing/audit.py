"""`oodit.audit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from oodit.auditing import advice, candidates, diagnosis, examples
from oodit.auditing.command import fit_command, fit_flags
from oodit.auditing.diagnostics import PROBE_INPUTS
from oodit.auditing.experiment import MOST_TRAINING, Experiment
from oodit.auditing.recommendation import recommend
from oodit.auditing.unknown_sets import open_sets
from oodit.auditing.view_measures import ViewMeasures
from oodit.components.spec import format_part
from oodit.components.view import View, reads_frozen_network
from oodit.data.source import Source
from oodit.detector import Detector
from oodit.errors import warn
from oodit.pipeline.training_set import TrainingSet, checked_pairs, gather
from oodit.report.page import Report

_SWEPT = ("accuracy", "auroc", "proxy_auroc", "density_spearman")


def audit(
    X: Any,
    y: Any = None,
    views: Sequence[str | View] | None = None,
    unknown: Any = None,
    *,
    model: Any = None,
    sweep: bool = False,
    calibration: Any = None,
    groups: Any = None,
    **options: Any,
) -> Report:
    """Compare views on your data, and say whether a representation has forgotten the unknown.

    Args:
        X, y, groups: As for `Detector.fit`.
        views: None takes a small grid that suits the data.
        unknown: Inputs that should be flagged: one set, a list of sets, or a dict of named sets.
        model: Your own `TorchModule`, to put first in the default grid.
        sweep: Also train `hybrid` at six weights, to plot accuracy against detection.
        calibration: Known inputs that your own network was not trained on.
        options: Any other argument of `Detector`, such as `label`, `backbone` or `random_state`.
    """
    detector = Detector(views, **options)
    with detector._running():
        settings, y, groups = detector._settings(X, y, groups)
        own = [] if model is None else [model]
        if views is None and "backbone" in settings.shared_options:
            own.append(format_part("pretrained", {"backbone": settings.shared_options["backbone"]}))
            shared = {k: v for k, v in settings.shared_options.items() if k != "backbone"}
            settings = replace(settings, shared_options=shared)
        listed = [views] if isinstance(views, str | View) else list(views or [])
        first = [View(part, "knn") for part in own] + listed
        with_backbone = views is None or any(map(reads_frozen_network, first))
        settings = replace(settings, views=first or None, most_embedded=MOST_TRAINING)
        training = gather(X, y, groups, settings, calibration, with_backbone)
        sets = open_sets(unknown, training.schema)
        reference = candidates.reference_for(
            training, checked_pairs(training, first) if first else []
        )
        compared = candidates.default_grid(training, own, reference) if views is None else first
        flags = fit_flags(settings, y, calibration)
        return _run(training, compared, views is None, reference, sets, sweep, settings.seed, flags)


def _run(
    training: TrainingSet,
    compared: Sequence[str | View],
    is_default_grid: bool,
    reference: str,
    sets: Mapping[str, Source],
    sweep: bool,
    seed: int,
    flags: list[str],
) -> Report:
    asked = checked_pairs(training, compared)
    (safeguard,) = checked_pairs(training, [f"{reference}:knn"])
    swept = checked_pairs(training, candidates.sweep_views()) if sweep else []
    pairs = list({pair.name: pair for pair in [*asked, safeguard, *swept]}.values())
    places = {pair.name: place for place, pair in enumerate(pairs)}
    flattered = any(pair.representation.may_know_training_data() for pair in asked)
    if flattered and training.calibration is None:
        warn(
            "If your network was trained on this data, the audit flatters it. Pass known inputs "
            "that it has not seen as calibration data."
        )
    study = Experiment(training, pairs, seed)
    unknown = {name: study.read(source) for name, source in sets.items()}
    for seen in unknown.values():
        if len(seen.rows) < PROBE_INPUTS:
            warn(
                f"{seen.source.title} has under {PROBE_INPUTS} inputs, too few for a probe. It has "
                "no part in the diagnosis."
            )
    measurer = ViewMeasures(study, unknown, safeguard.representation.spec)
    measured = measurer.views()
    for view in measured:
        view["diagnosis"] = diagnosis.diagnose(view, measured)
    views, fallback = measured[: len(asked)], measured[places[safeguard.name]]
    best = diagnosis.best_view(views, fallback)
    recommended = recommend(study, unknown, measured, best, fallback, is_default_grid)
    # What has forgotten most is what a user needs to see the mistakes of.
    worst = min(
        range(len(views)),
        key=lambda i: (views[i]["diagnosis"] != "forgotten", diagnosis.merit(views[i])),
    )
    strange = study.cross_fitted_scores(
        checked_pairs(training, candidates.contamination_views(reference))
    )
    data = {
        "headline": advice.headline(views),
        "advice": advice.sentences(views, best, recommended),
        "recommended_views": recommended.views,
        "recommended_auroc": recommended.auroc,
        "default_auroc": recommended.default_auroc,
        "command": fit_command(training, flags, pairs, recommended),
        "views": views,
        "reference": safeguard.representation.spec,
        "kind": training.schema.kind,
        "data": training.source.name,
        "n_training": len(study.rows),
        "n_known": len(study.known.rows),
        "n_unknown": {name: len(seen.rows) for name, seen in unknown.items()},
        "held_out_classes": measurer.hidden_classes,
        "sweep": [
            {"weight": weight} | {key: measured[places[pair.name]][key] for key in _SWEPT}
            for weight, pair in zip(candidates.SWEPT_WEIGHTS, swept, strict=False)
        ],
        "strangest_training": examples.strangest_training(study, *strange),
        "forgotten_view": views[worst]["view"] if unknown else None,
        "forgotten_inputs": examples.forgotten_inputs(study, unknown, worst),
    }
    return Report("audit.html", data, examples.charts(study, measurer, unknown, views))
