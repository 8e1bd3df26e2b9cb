"""Which views an audit recommends, as a command and as Python."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oodit.core import Array, runtime
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet
from oodit.jobs.audit.diagnosis import Figures, is_separable, standard_error
from oodit.jobs.audit.experiment import Experiment, ScoredSet
from oodit.kinds.abilities import Networks
from oodit.methods.own_parts import OwnPart
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.methods.spec import parse_part, split_view
from oodit.methods.view import ViewParts
from oodit.model.fusion import Fusion
from oodit.numerics import ranking
from oodit.options import OPTIONS, flag_of, in_scope

#: The default is made for any unknown. Views picked on one must beat it by at least this AUROC.
_MARGIN = 0.005
_SAFEGUARD_TRUST = 0.5


@dataclass(frozen=True)
class Recommendation:
    views: list[str]
    is_default: bool
    #: On the unknown data, if there is any: of `views` fused, and of the default if it was tried.
    auroc: float | None
    default_auroc: float | None


def recommend(
    experiment: Experiment,
    unknown: Mapping[str, ScoredSet],
    measured: Sequence[Figures],
    best: Figures,
    safeguard: Figures,
    default_allowed: bool,
) -> Recommendation:
    """The best view is best on what was tried. One that keeps the input covers what was not."""
    chosen = [best] if best is safeguard else [best, safeguard]
    guarded = f"{safeguard['representation']}:knn(trust={_SAFEGUARD_TRUST})"
    views = [best["view"], guarded][: len(chosen)]
    default = _default_views(experiment) if default_allowed else None
    if not unknown:
        # Stand-ins pick worse views than the default's (docs/audit.md).
        return Recommendation(default or views, default is not None, None, None)
    places = [measured.index(view) for view in chosen]
    sets = [experiment.known, *unknown.values()]
    trust = [experiment.views[places[0]].scorer.trust or 1, _SAFEGUARD_TRUST][: len(chosen)]
    aurocs = _fused_aurocs([scored.scores[:, places] for scored in sets], trust)
    if default is None:
        return Recommendation(views, False, float(aurocs.mean()), None)
    runtime.say("Fitting the default views, to compare.")
    built = experiment.training.build_views(default)
    fitter = replace(experiment.fitter, views=built)
    ensemble, encodings = fitter.fit_ensemble(experiment.rows)
    scores = [ensemble.score(ensemble.encode(scored.batch)) for scored in sets]
    baselines = _fused_aurocs(scores, fitter.trust(fitter.class_trial(experiment.rows, encodings)))
    # On a few inputs, or on a set that nothing can tell apart, any view may come out ahead.
    gains = [
        auroc - max(baseline, 0.5) - max(_MARGIN, standard_error(best["unknown"][name]))
        for name, auroc, baseline in zip(unknown, aurocs, baselines, strict=True)
        if is_separable(name, measured)
    ]
    # The default is the one choice that guards the user's network, whatever else is better here.
    if sum(gains) > 0 and experiment.training.builder.network is None:
        return Recommendation(views, False, float(aurocs.mean()), float(baselines.mean()))
    return Recommendation(default, True, float(baselines.mean()), float(baselines.mean()))


def _default_views(experiment: Experiment) -> list[str] | None:
    """None if they need a backbone that could not be loaded."""
    training = experiment.training
    wanted = Networks.of(training.kind).default_backbone(False, training.batch.values)
    if wanted is not None and training.backbone is None and training.builder.network is None:
        return None
    return training.default_views().views


def _fused_aurocs(scores: list[Array], trust: ArrayLike) -> Array:
    """One for each unknown set. `scores` are the known inputs', then each set's."""
    known, *others = map(Fusion.fit(scores[0], np.array(trust)).apply, scores)
    return np.array([ranking.auroc(known, other) for other in others])


def _fit_options(
    training: TrainingSet, settings: Settings, chosen: Recommendation
) -> dict[str, Any]:
    """What a fit must be told. The names of views other than the default ones spell out theirs."""
    given = in_scope(settings, "fit", "scoring")
    options = {n: v for n, v in given.items() if v and v != OPTIONS[n].default and n != "views"}
    if chosen.is_default:
        options |= training.builder.options_taken_by(training.build_views(chosen.views))
    return options


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _uses_own_objects(compared: Sequence[ViewParts], chosen: Recommendation) -> bool:
    used = (part for view in compared if view.name in chosen.views for part in view)
    return any(isinstance(part, OwnPart) or part.name == "module" for part in used)


def fit_command(
    training: TrainingSet, settings: Settings, compared: Sequence[ViewParts], chosen: Recommendation
) -> str | None:
    """None if it needs an object of the user's, which the command line cannot take."""
    network = settings.network
    if _uses_own_objects(compared, chosen) or not (network is None or _is_path(network)):
        return None
    words = [training.source.name or "DATA"]
    for name, value in _fit_options(training, settings, chosen).items():
        values = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
        for each in values if isinstance(values, list) else [values]:
            words += [flag_of(name), str(each)]
    labels = None if settings.label else settings.labels
    for flag, data in (("--label-file", labels), ("--calibration", settings.calibration)):
        if data is not None:
            words += [flag, str(data) if _is_path(data) else "FILE"]
    for view in () if chosen.is_default else chosen.views:
        words += [flag_of("views"), view]
    return shlex.join(["oodit", "fit", *words, "-o", "model.oodit"])


def python_call(
    training: TrainingSet, settings: Settings, compared: Sequence[ViewParts], chosen: Recommendation
) -> str:
    """What was passed as an object goes by the name of that argument of `oodit.audit`."""
    options = _fit_options(training, settings, chosen)
    keywords = [f"{name}={value!r}" for name, value in options.items() if name != "network"]
    if settings.network is not None:
        keywords.insert(0, f"network={_written(settings.network, 'network')}")
    if not chosen.is_default:
        is_own = _uses_own_objects(compared, chosen)
        views = map(_own_view if is_own else repr, chosen.views)
        keywords.insert(0, f"views=[{', '.join(views)}]")
    arguments = [repr(training.source.name) if training.source.name else "X"]
    if settings.labels is not None:
        arguments.append(_written(settings.labels, "y"))
    for name, data in (("calibration", settings.calibration), ("groups", settings.groups)):
        if data is not None:
            arguments.append(f"{name}={_written(data, name)}")
    return f"oodit.Detector({', '.join(keywords)}).fit({', '.join(arguments)})"


def _written(given: Any, name: str) -> str:
    return repr(os.fspath(given)) if _is_path(given) else name


def _own_view(view: str) -> str:
    left, right = split_view(view.replace("#", "-"))
    representation = repr(left) if parse_part(left)[0] in REPRESENTATIONS.names() else "your_model"
    scorer = repr(right) if parse_part(right)[0] in SCORERS.names() else "your_scorer"
    return f"oodit.View({representation}, {scorer})"
