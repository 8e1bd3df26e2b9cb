"""Why each outlier of a scan is one, by the views of the fold that judged it."""

from dataclasses import replace

import numpy as np

from oodit.data.loading import read_again
from oodit.data.schema import Explanation
from oodit.pipeline import results
from oodit.pipeline.training_set import TrainingSet
from oodit.scanning.outliers import TYPING, Outliers


def explain_outliers(
    training: TrainingSet, outliers: Outliers
) -> dict[int, tuple[str, Explanation]]:
    """For each outlier, the view that saw it best and its reason. Only these are read again."""
    batch, is_flagged = training.batch, outliers.is_flagged
    found = {p: (TYPING, why) for p, why in outliers.typing_errors.items() if is_flagged[p]}
    wanted = np.setdiff1d(np.flatnonzero(is_flagged), list(found))
    if not len(wanted):
        return found
    explainer = training.schema.fit_explainer(batch.values[~is_flagged])
    for rows, again in read_again(training.source, training.schema, batch.rows[wanted]):
        places = np.searchsorted(batch.rows, rows)
        for fold in outliers.cross.folds:
            here = np.flatnonzero(np.isin(places, fold.held))
            if not len(here):
                continue
            views = [fold.ensemble.views[at] for at in outliers.best_views[places[here]]]
            part = replace(again.take(here), encodings=batch.take(places[here]).encodings)
            reasons = results.explain(training.schema, fold.ensemble, explainer, part, views)
            named = zip((view.name for view in views), reasons, strict=True)
            found |= zip(places[here].tolist(), named, strict=True)
    return found
