"""From a user's data and settings to a `Model`."""

from typing import Any

import numpy as np

from oodit import runtime
from oodit.components.scorers.reference import reference_rows
from oodit.data.loading import open_training
from oodit.errors import warn
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.class_predictor import ClassPredictor
from oodit.pipeline.digests import sample_of_unique
from oodit.pipeline.ensemble_fitter import EnsembleFitter, FitResult
from oodit.pipeline.examples import MOST_EXAMPLES, MOST_VALUES, Examples
from oodit.pipeline.field_views import spread_over_fields
from oodit.pipeline.model import Model
from oodit.pipeline.rare_classes import warn_of_flagged_classes
from oodit.pipeline.settings import Settings
from oodit.pipeline.training_set import TrainingSet, read_training_set


def fit_model(data: Any, settings: Settings) -> Model:
    training = read_training_set(*open_training(data, settings.reading), settings)
    schema, batch = training.schema, training.batch
    default = training.default_views() if settings.views is None else None
    given = (
        spread_over_fields(settings.views, training.builder) if default is None else default.views
    )
    views = training.build_views(given)
    training.builder.warn_of_unused_options(views)
    runtime.say(f"Fitting on {len(batch):,} inputs: {schema.describe()}.")
    holds_out = training.calibration is None
    if holds_out and any(view.representation.may_know_training_data() for view in views):
        warn(
            "If your network was trained on this data, it finds it more familiar than new inputs, "
            "and false alarms will exceed alpha. Pass calibration data that it has not seen."
        )

    fitter = EnsembleFitter(
        views, schema, batch, training.labels, training.groups, settings.seed, training.is_copy
    )
    fitted = fitter.run(settings.calibration_method, settings.alpha, calibrate=holds_out)
    first = views[0].representation.spec
    class_predictor = None
    if training.labels is not None and not any(view.scorer.predicts_classes for view in views):
        class_predictor = ClassPredictor.fit(*fitter.labelled_latents(fitted, first), settings.seed)
    model = Model(
        schema=schema,
        ensemble=fitted.ensemble,
        fusion=fitted.scale.fusion,
        calibration=fitted.calibration or Calibration.fit(np.zeros(1), "given"),
        seed=settings.seed,
        choice=None if default is None else default.reason,
        n_training=len(batch),
        grouped=training.grouped,
        training_digests=sample_of_unique(training.digests),
        class_names=training.class_names,
        class_predictor=class_predictor,
        examples=_examples(training, fitted, first) if settings.examples else None,
        explainer=schema.fit_explainer(batch.values),
        class_offsets=fitted.scale.class_offsets,
        sheet=settings.reading.sheet,
    )
    if not holds_out:
        model = model.recalibrated(training.calibration)
    if default is None:
        _warn_if_saturated(model, settings.alpha)
    warn_of_flagged_classes(model.calibration, model.class_names, settings.alpha)
    return model


def _warn_if_saturated(model: Model, alpha: float) -> None:
    tied = model.calibration.share_tied_at_top()
    capped = all(view.scorer.saturates for view in model.ensemble.views)
    if tied > max(alpha if capped else 0.999, 1.5 / len(model.calibration)):
        warn(
            f"{tied:.0%} of the calibration inputs tie for the highest score. If these views can "
            "score no higher, nothing will be flagged: add another view, such as raw:knn."
        )


def _examples(training: TrainingSet, fitted: FitResult, key: str) -> Examples:
    latent = fitted.encodings[key].latent
    labels = None if training.labels is None else training.labels[fitted.rows]
    most = max(1, min(MOST_EXAMPLES, MOST_VALUES // latent.shape[1]))
    chosen = reference_rows(len(latent), labels, most, seed=0)
    places = fitted.rows[chosen]
    return Examples(
        Neighbours(latent[chosen]), training.previews(places), training.captions(places)
    )
