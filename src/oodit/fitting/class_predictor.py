"""What predicts an input's class, unless a view or the user's own estimator does."""

import numpy as np

from oodit.fitting.fitted_views import FittedViews
from oodit.methods.representations.user_network import NetworkLayer
from oodit.model.classes import ClassPredictor, fit_class_predictor
from oodit.numerics.uncertainty.linear_classifier import LinearClassifier


def class_predictor(
    fitted: FittedViews, puts_back: bool = True
) -> ClassPredictor | LinearClassifier | None:
    training, first = fitted.training, fitted.ensemble.views[0].key
    if training.labels is None or training.builder.outside is not None:
        return None
    if (network := training.builder.network) is not None:
        latent = training.batch.encodings[NetworkLayer.name].latent
        return LinearClassifier.around(network.head, latent, training.labels, training.seed)
    if any(view.scorer.predicts_classes for view in fitted.views):
        return None
    latent, rows = fitted.encodings[first].latent, fitted.rows
    # A class that was held out whole is put back, so that it can be predicted.
    absent = np.flatnonzero(~np.isin(training.labels, training.labels[rows]))
    if puts_back and len(absent):
        latent = np.concatenate([latent, fitted.encode(absent)[first].latent])
        rows = np.concatenate([rows, absent])
    is_embedding = fitted.ensemble.representations[first].frozen
    return fit_class_predictor(latent, training.labels[rows], training.seed, is_embedding)
