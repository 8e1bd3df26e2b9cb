"""An audit from end to end: fit the views, measure them, and say what that means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from oodit.core import Source
from oodit.errors import warn
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet, read_training_set
from oodit.jobs.audit import advice, candidates, diagnosis, examples, network_advice
from oodit.jobs.audit.charts import audit_charts
from oodit.jobs.audit.experiment import GRID_STEPS, MOST_TRAINING, PROBE_INPUTS, Experiment
from oodit.jobs.audit.network_advice import layer_figures
from oodit.jobs.audit.recommendation import fit_command, python_call, recommend
from oodit.jobs.audit.view_measures import ViewMeasures
from oodit.kinds.abilities import Networks
from oodit.kinds.loading import open_training, plan_for
from oodit.kinds.sets import open_sets
from oodit.methods.spec import format_part, parse_part
from oodit.methods.view import View, reads_frozen_network

_SWEPT = ("accuracy", "auroc", "proxy_auroc", "density_spearman")


class Findings(NamedTuple):
    figures: dict[str, Any]
    charts: dict[str, Any]


def run_audit(
    data: Any, settings: Settings, unknown: Any, model: Any, sweep: bool, in_shell: bool
) -> Findings:
    """The arguments are those of `oodit.audit`. Without views, it compares the default grid.

    With `in_shell` the remedy is a command, and otherwise it is Python.
    """
    kind, source = open_training(data, settings)
    given = settings.views
    own = [] if model is None else [model]
    backbone = settings.backbone
    if given is None and backbone is not None and not kind.fields():
        # As a fit would use it: for photos, without a crop.
        usual = Networks.of(kind).default_backbone(True, kind.example().values)
        name, options = parse_part(usual or "pretrained")
        own.append(format_part(name, options | {"backbone": backbone}))
        backbone = None
    listed = [given] if isinstance(given, str | View) else list(given or [])
    first = [View(part, "knn") for part in own] + listed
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
    sets = open_sets(unknown, training.kind, plan_for(training.kind, settings.sheet))
    reference = candidates.reference_for(training, training.build_views(first) if first else [])
    compared = candidates.default_grid(training, own, reference) if given is None else first
    return _compare(training, settings, compared, reference, sets, sweep, in_shell)


def _compare(
    training: TrainingSet,
    settings: Settings,
    compared: Sequence[str | View],
    reference: str,
    sets: Mapping[str, Source],
    sweep: bool,
    in_shell: bool,
) -> Findings:
    asked = training.build_views(compared)
    for representation, _ in asked if settings.views is None else ():
        representation.train_briefly(GRID_STEPS)
    (safeguard,) = training.build_views([f"{reference}:knn"])
    swept = training.build_views(candidates.sweep_views()) if sweep else []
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
    experiment = Experiment(training, built, settings.seed)
    unknown = {name: experiment.read(source) for name, source in sets.items()}
    for scored in unknown.values():
        if len(scored.batch) < PROBE_INPUTS:
            warn(
                f"{scored.source.title} has under {PROBE_INPUTS} inputs, too few for a probe. "
                "It has no part in the diagnosis."
            )
    measures = ViewMeasures(experiment, unknown, safeguard.representation.spec)
    measured = measures.views()
    for view in measured:
        view["diagnosis"] = diagnosis.diagnose(view, measured)
    views, fallback = measured[: len(asked)], measured[places[safeguard.name]]
    best = diagnosis.best_view(views, fallback)
    recommended = recommend(experiment, unknown, measured, best, fallback, settings.views is None)
    # What has forgotten most is what a user needs to see the mistakes of.
    worst = min(
        range(len(views)),
        key=lambda i: (views[i]["diagnosis"] != "forgotten", diagnosis.merit(views[i])),
    )
    strange = experiment.cross_fitted_scores(
        training.build_views(candidates.contamination_views(reference))
    )
    layers = [layer_figures(measured[places[view.name]]) for view in of_layers]
    headline, sentences = advice.headline(views), advice.sentences(views, best, recommended)
    if layers:
        headline = network_advice.headline(layers)
        sentences = network_advice.sentences(layers, views, recommended)
    python = python_call(training, settings, built, recommended)
    command = fit_command(training, settings, built, recommended) or python
    figures = {
        "headline": headline,
        "advice": sentences,
        "recommended_views": recommended.views,
        "recommended_auroc": recommended.auroc,
        "default_auroc": recommended.default_auroc,
        "command": command,
        "remedy": command if in_shell else python,
        "layers": layers,
        "views": views,
        "reference": safeguard.representation.spec,
        "kind": training.kind.name,
        "data": training.source.name,
        "n_training": len(experiment.rows),
        "n_known": len(experiment.known.batch),
        "n_unknown": {name: len(scored.batch) for name, scored in unknown.items()},
        "held_out_classes": measures.hidden_classes,
        "sweep": [
            {"weight": weight} | {key: measured[places[view.name]][key] for key in _SWEPT}
            for weight, view in zip(candidates.SWEPT_WEIGHTS, swept, strict=False)
        ],
        "strangest_training": examples.strangest_training(training, *strange),
        "forgotten_view": views[worst]["view"] if unknown else None,
        "forgotten_inputs": examples.forgotten_inputs(experiment, unknown, worst),
    }
    return Findings(figures, audit_charts(experiment, measures, unknown, views))
