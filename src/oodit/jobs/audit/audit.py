"""An audit from end to end: fit the views, measure them, and say what that means."""

from dataclasses import replace
from typing import Any

from oodit.errors import warn
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet, read_training_set
from oodit.jobs.audit import advice, candidates, diagnosis, examples, network_advice
from oodit.jobs.audit.charts import audit_charts
from oodit.jobs.audit.experiment import GRID_STEPS, MOST_TRAINING, Experiment
from oodit.jobs.audit.network_advice import layer_figures
from oodit.jobs.audit.recommendation import recommend, remedies
from oodit.jobs.audit.view_measures import ViewMeasures
from oodit.kinds.abilities import Networks
from oodit.kinds.loading import open_training, plan_for
from oodit.kinds.sets import open_sets
from oodit.methods.spec import format_part, parse_part
from oodit.methods.view import View, as_views, reads_frozen_network

_SWEPT = ("accuracy", "auroc", "proxy_auroc", "density_spearman")


def _read(data: Any, settings: Settings, model: Any) -> tuple[TrainingSet, list[View], str]:
    """The inputs, the views to compare, and the spec of the reference."""
    kind, source = open_training(data, settings)
    given = settings.views
    own = [] if model is None else [model]
    backbone = settings.backbone
    # Beside a network, the backbone stands for the input, as it does in a fit.
    is_audited = given is None and settings.network is None and not kind.fields()
    if is_audited and "backbone" in settings.shared_options:
        # As a fit would use it: for photos, without a crop.
        usual = Networks.of(kind).default_backbone(True, kind.example().values)
        name, options = parse_part(usual or "pretrained")
        own.append(format_part(name, options | {"backbone": backbone}))
        backbone = None
    first = [View(part, "knn") for part in own] + ([] if given is None else as_views(given))
    with_backbone = (
        given is None or settings.network is not None or any(map(reads_frozen_network, first))
    )
    reading = replace(
        settings,
        views=first or None,
        backbone=backbone,
        most_embedded=MOST_TRAINING,
        network_layers=candidates.MOST_LAYERS,
    )
    training = read_training_set(kind, source, reading, with_backbone)
    reference = candidates.reference_for(training, training.build_views(first) if first else [])
    compared = candidates.default_grid(training, own, reference) if given is None else first
    return training, compared, reference


def run_audit(
    data: Any, settings: Settings, unknown: Any, model: Any, sweep: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The figures and the charts. The arguments are those of `oodit.audit`."""
    training, compared, reference = _read(data, settings, model)
    sets = open_sets(unknown, training.kind, plan_for(training.kind, settings.sheet))
    asked = training.build_views(compared)
    for representation, _ in asked if settings.views is None else ():
        representation.train_briefly(GRID_STEPS)
    (safeguard,) = training.build_views([f"{reference}:knn"])
    swept = training.build_views(candidates.SWEPT_VIEWS) if sweep else []
    layered = candidates.layer_views(training)
    of_layers = training.build_views(layered) if layered else []
    built = list({view.name: view for view in [*asked, safeguard, *swept, *of_layers]}.values())
    places = {view.name: place for place, view in enumerate(built)}
    flattered = any(view.representation.may_know_training_data() for view in asked)
    if flattered and training.calibration is None:
        warn(
            "If your network was trained on this data, the audit flatters it. Pass known inputs "
            "that it has not seen as calibration data."
        )
    experiment = Experiment(training, built, sets)
    measures = ViewMeasures(experiment, safeguard.representation.spec)
    measured = measures.views()
    for view in measured:
        view["diagnosis"] = diagnosis.diagnose(view, measured)
    views, fallback = measured[: len(asked)], measured[places[safeguard.name]]
    best = diagnosis.best_view(views, fallback)
    recommended = recommend(experiment, measured, best, fallback, settings.views is None)
    # What has forgotten most is what a user needs to see the mistakes of.
    worst = min(
        range(len(views)),
        key=lambda i: (views[i]["diagnosis"] != "forgotten", diagnosis.merit(views[i])),
    )
    screens = [View(reference, scorer) for scorer in candidates.SCREENING_SCORERS]
    strange = experiment.cross_fitted_scores(training.build_views(screens))
    network = training.builder.network
    head = None if network is None else network.source.head_name
    layers = [layer_figures(measured[places[view.name]], head) for view in of_layers]
    headline, sentences = advice.headline(views), advice.sentences(views, best, recommended)
    if layers:
        is_raw = training.backbone is None
        headline = network_advice.headline(layers, is_raw)
        sentences = network_advice.sentences(layers, is_raw, views, recommended)
    command, python = remedies(data, experiment, settings, recommended)
    figures = {
        "headline": headline,
        **diagnosis.verdict_on(layers[-1:] or views, bool(sets)),
        "advice": sentences,
        "network": None if network is None else network.source.network_name,
        "recommended_views": recommended.views,
        "recommended_auroc": recommended.auroc,
        "default_auroc": recommended.default_auroc,
        "command": command,
        "remedy": python,
        "layers": layers,
        "views": views,
        "reference": safeguard.representation.spec,
        "kind": training.kind.name,
        "data": training.source.name,
        "n_training": len(experiment.rows),
        "n_known": len(experiment.known.batch),
        "n_unknown": {name: len(scored.batch) for name, scored in experiment.unknown.items()},
        "held_out_classes": measures.hidden_classes,
        "sweep": [
            {"weight": weight} | {key: measured[places[view.name]][key] for key in _SWEPT}
            for weight, view in zip(candidates.SWEPT_WEIGHTS, swept, strict=False)
        ],
        "strangest_training": examples.strangest_training(training, *strange),
        "forgotten_view": views[worst]["view"] if sets else None,
        "forgotten_inputs": examples.forgotten_inputs(experiment, worst),
    }
    return figures, audit_charts(measures, views)
