"""Which views to fit: the audit's best, or those that `oodit fit` chooses by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from oodit import runtime
from oodit.arrays import Array
from oodit.auditing.diagnosis import Figures, is_separable, standard_error
from oodit.auditing.experiment import Experiment, ScoredSet
from oodit.numerics import ranking
from oodit.pipeline.fusion import Fusion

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
    wanted = training.schema.default_backbone(False, training.batch.values)
    if wanted is not None and training.backbone is None and training.builder.network is None:
        return None
    return training.default_views().views


def _fused_aurocs(scores: list[Array], trust: ArrayLike) -> Array:
    """One for each unknown set. `scores` are the known inputs', then each set's."""
    known, *others = map(Fusion.fit(scores[0], np.array(trust)).apply, scores)
    return np.array([ranking.auroc(known, other) for other in others])
