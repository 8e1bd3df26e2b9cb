"""Why flagged inputs are strange."""

import numpy as np

from oodit.core import Array, Batch, Kind, Reason
from oodit.kinds.abilities import Explainer, InTime
from oodit.model.additions.additions import BAD_EXAMPLES_VIEW
from oodit.model.ensemble import FittedView, ViewEnsemble
from oodit.model.model import Model, Scored

_LIKE_BAD = Reason(text="like the inputs that were confirmed bad", view=BAD_EXAMPLES_VIEW)


def reasons_for(model: Model, scored: Scored, places: Array) -> list[Reason]:
    """For those of the chunk's readable inputs."""
    if not len(places):
        return []
    ensemble, explainer = model.ensemble, model.explaining.explainer
    best_views = scored.evidence[places].argmax(axis=1)
    reasons = explain(model.kind, ensemble, explainer, scored.batch.take(places), best_views)
    for at in () if scored.is_like_bad is None else np.flatnonzero(scored.is_like_bad[places]):
        reasons[at] = _LIKE_BAD
    return reasons


def explain(
    kind: Kind, ensemble: ViewEnsemble, explainer: Explainer | None, batch: Batch, best_views: Array
) -> list[Reason]:
    """`best_views` has the place of the view that raised each flag."""
    views = [ensemble.views[place] for place in best_views]
    found: dict[int, Reason] = {}
    if isinstance(kind, InTime):
        keys = np.array([view.key for view in views])
        for key in np.unique(keys):
            rows = batch.take(places := np.flatnonzero(keys == key))
            if (blames := ensemble.representations[key].blame(rows)) is not None:
                found |= zip(places.tolist(), kind.explain_blame(rows, blames), strict=True)
    left = np.delete(np.arange(len(batch)), list(found))
    if explainer is not None and len(left):
        general = explainer.explain(batch.take(left) if found else batch, ensemble.relation_model())
        found |= zip(left.tolist(), general, strict=True)
    return [_of_view(found.get(at, Reason()), view, ensemble) for at, view in enumerate(views)]


def _of_view(reason: Reason, view: FittedView, ensemble: ViewEnsemble) -> Reason:
    part, symptom = ensemble.representations[view.key], view.scorer.symptom
    if reason.cause == "view":
        reason = Reason(text=f"{symptom} ({part.name} view)")
    # Of a field's cell, the explainer sees only whether it is there and can be read.
    elif part.column is not None and (reason.cause, reason.column) != ("cell", part.column):
        reason = Reason(text=f"{part.column}: {symptom}", column=part.column)
    return reason._replace(view=view.name)
