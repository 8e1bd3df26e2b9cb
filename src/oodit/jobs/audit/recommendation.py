"""Which views an audit recommends, and the call that fits them."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oodit.core import Array, runtime
from oodit.fitting.fitted_views import FittedViews
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet
from oodit.fitting.view_weights import ViewWeights
from oodit.jobs.audit.diagnosis import Figures, is_separable, standard_error
from oodit.jobs.audit.experiment import Experiment
from oodit.kinds.abilities import Networks
from oodit.methods.own_parts import OwnPart
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.methods.spec import parse_part, split_view
from oodit.model.fusion import Fusion
from oodit.numerics import ranking
from oodit.options import OPTIONS, flag_of, in_scope
from oodit.sources.databases.address import OF_A_QUERY, rows_at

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
    measured: Sequence[Figures],
    best: Figures,
    safeguard: Figures,
    default_allowed: bool,
) -> Recommendation:
    """The best view is best on what was tried. One that keeps the input covers what was not."""
    training, unknown = experiment.training, experiment.unknown
    chosen = [best] if best is safeguard else [best, safeguard]
    guarded = f"{safeguard['representation']}:knn(trust={_SAFEGUARD_TRUST})"
    views = [best["view"], guarded][: len(chosen)]
    default = _default_views(training) if default_allowed else None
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
    fitted = FittedViews.fit(training, training.build_views(default), experiment.rows)
    scores = [fitted.ensemble.score(fitted.ensemble.encode(scored.batch)) for scored in sets]
    baselines = _fused_aurocs(scores, ViewWeights.fit(fitted).trust())
    # On a few inputs, or on a set that nothing can tell apart, any view may come out ahead.
    gains = [
        auroc - max(baseline, 0.5) - max(_MARGIN, standard_error(best["unknown"][name]))
        for name, auroc, baseline in zip(unknown, aurocs, baselines, strict=True)
        if is_separable(name, measured)
    ]
    # The default is the one choice that guards the user's network, whatever else is better here.
    if sum(gains) > 0 and training.builder.network is None:
        return Recommendation(views, False, float(aurocs.mean()), float(baselines.mean()))
    return Recommendation(default, True, float(baselines.mean()), float(baselines.mean()))


def _default_views(training: TrainingSet) -> list[str] | None:
    """None if they need a backbone that could not be loaded."""
    wanted = Networks.of(training.kind).default_backbone(False, training.batch.values)
    if wanted is not None and training.backbone is None and training.builder.network is None:
        return None
    return training.default_views().views


def _fused_aurocs(scores: list[Array], trust: ArrayLike) -> Array:
    """One for each unknown set. `scores` are the known inputs', then each set's."""
    known, *others = map(Fusion.fit(scores[0], np.array(trust)).apply, scores)
    return np.array([ranking.auroc(known, other) for other in others])


def remedies(experiment: Experiment, settings: Settings, chosen: Recommendation) -> tuple[str, str]:
    """As a command and as Python. The command line takes no object of the user's, and then both
    are Python."""
    training, given = experiment.training, in_scope(settings, "fit", "scoring")
    options = {n: v for n, v in given.items() if v and v != OPTIONS[n].default and n != "views"}
    if chosen.is_default:  # the names of other views spell out their options
        options |= training.builder.options_taken_by(training.build_views(chosen.views))
    views = [] if chosen.is_default else chosen.views
    chosen_views = [view for view in experiment.views if view.name in views]
    used = (part for view in chosen_views for part in view)
    if settings.calibration is None and any(
        view.representation.may_know_training_data() for view in chosen_views
    ):
        settings = replace(settings, calibration=object())  # a fit will ask for some
    is_own = any(isinstance(part, OwnPart) or part.name == "module" for part in used)
    written = [*map(_own_view if is_own else repr, views)]
    python = _python_call(training.source.name, settings, options, written)
    if is_own or not (settings.network is None or _is_path(settings.network)):
        return python, python
    return _command(training.source.name, settings, options, views), python


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _shown(path: Any) -> str:
    """A database goes without its password."""
    return str(rows_at(path) or os.fspath(path))


def _command(data: str, settings: Settings, options: dict[str, Any], views: list[str]) -> str:
    words, labels = [data or "DATA"], None if settings.label else settings.labels
    if data.endswith(OF_A_QUERY):  # whose text may hold a password
        words = [data.removesuffix(OF_A_QUERY), "--query", "SQL"]
    for name, value in options.items():
        values = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
        for each in values if isinstance(values, list) else [values]:
            words += [flag_of(name), str(each)]
    for flag, given in (("--label-file", labels), ("--calibration", settings.calibration)):
        if given is not None:
            words += [flag, _shown(given) if _is_path(given) else "FILE"]
    words += [word for view in views for word in (flag_of("views"), view)]
    return shlex.join(["oodit", "fit", *words, "-o", "model.oodit"])


def _python_call(data: str, settings: Settings, options: dict[str, Any], views: list[str]) -> str:
    """What was passed as an object goes by the name of that argument of `oodit.audit`."""
    keywords = [f"views=[{', '.join(views)}]"] if views else []
    if settings.network is not None:
        keywords.append(f"network={_written(settings.network, 'network')}")
    keywords += [f"{name}={value!r}" for name, value in options.items() if name != "network"]
    arguments = [repr(data) if data else "X"]
    if data.endswith(OF_A_QUERY):
        arguments = [f"oodit.sql({data.removesuffix(OF_A_QUERY)!r}, query)"]
    if settings.labels is not None:
        arguments.append(_written(settings.labels, "y"))
    for name, given in (("calibration", settings.calibration), ("groups", settings.groups)):
        if given is not None:
            arguments.append(f"{name}={_written(given, name)}")
    return f"oodit.Detector({', '.join(keywords)}).fit({', '.join(arguments)})"


def _written(given: Any, name: str) -> str:
    return repr(_shown(given)) if _is_path(given) else name


def _own_view(view: str) -> str:
    left, right = split_view(view.replace("#", "-"))
    representation = repr(left) if parse_part(left)[0] in REPRESENTATIONS.names() else "your_model"
    scorer = repr(right) if parse_part(right)[0] in SCORERS.names() else "your_scorer"
    return f"oodit.View({representation}, {scorer})"
