"""From a user's data and settings to a `Model`."""

from dataclasses import replace
from typing import Any

import numpy as np

from oodit import runtime
from oodit.components.scorers.reference import reference_rows
from oodit.data.table.explanations import ColumnProfile
from oodit.data.table.schema import TableSchema
from oodit.errors import warn
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.class_predictor import ClassPredictor
from oodit.pipeline.defaults import default_views
from oodit.pipeline.duplicates import sample_of_unique
from oodit.pipeline.ensemble_fitter import EnsembleFitter, Fitted
from oodit.pipeline.examples import MOST_EXAMPLES, MOST_VALUES, Examples
from oodit.pipeline.model import Model
from oodit.pipeline.training_set import Settings, TrainingSet, checked_pairs, gather


def learn(data: Any, labels: Any, groups: Any, calibration: Any, settings: Settings) -> Model:
    training = gather(data, labels, groups, settings, calibration)
    schema, batch = training.schema, training.batch
    choice, views = None, settings.views
    if views is None:
        choice, views = default_views(
            schema, training.backbone, batch.values, len(training.class_names)
        )
    pairs = checked_pairs(training, views)
    training.builder.warn_of_unused_options(pairs)
    runtime.say(f"Fitting on {len(batch):,} inputs: {schema.describe()}.")
    if calibration is None and any(pair.representation.may_know_training_data() for pair in pairs):
        warn(
            "If your network was trained on this data, it finds it more familiar than new inputs, "
            "and false alarms will exceed alpha. Pass calibration data that it has not seen."
        )
    fitting = EnsembleFitter(pairs, schema, batch, training.labels, training.groups, settings.seed)
    fitted = fitting.run(settings.calibration_method, settings.alpha, calibrate=calibration is None)
    class_predictor, key = None, pairs[0].representation.spec
    if training.labels is not None and not any(pair.scorer.predicts_classes for pair in pairs):
        class_predictor = ClassPredictor.fit(*fitting.labelled_latents(fitted, key), settings.seed)
    model = Model(
        schema=schema,
        ensemble=fitted.ensemble,
        fusion=fitted.fusion,
        calibration=fitted.calibration or Calibration.fit(np.zeros(1), "given"),
        alpha=settings.alpha,
        seed=settings.seed,
        choice=choice,
        n_training=len(batch),
        grouped=training.groups is not None,
        training_digests=sample_of_unique(training.digests),
        class_names=training.class_names,
        class_predictor=class_predictor,
        examples=_examples(training, fitted, key) if settings.examples else None,
        explainer=ColumnProfile.fit(batch.values, schema.columns)
        if isinstance(schema, TableSchema)
        else None,
    )
    if calibration is not None:
        model = replace(model, calibration=model.calibrated_on(training.calibration))
    if choice is None:
        _warn_if_saturated(model)
    return model


def _warn_if_saturated(model: Model) -> None:
    tied = model.calibration.share_tied_at_top()
    capped = all(view.scorer.saturates for view in model.ensemble.views)
    if tied > max(model.alpha if capped else 0.999, 1.5 / len(model.calibration)):
        warn(
            f"{tied:.0%} of the calibration inputs tie for the highest score. If these views can "
            "score no higher, nothing will be flagged: add another view, such as raw:knn."
        )


def _examples(training: TrainingSet, fitted: Fitted, key: str) -> Examples:
    latent = fitted.encodings[key].latent
    labels = None if training.labels is None else training.labels[fitted.rows]
    most = max(1, min(MOST_EXAMPLES, MOST_VALUES // latent.shape[1]))
    chosen = reference_rows(len(latent), labels, most, seed=0)
    places = fitted.rows[chosen]
    return Examples(
        Neighbours(latent[chosen]), training.previews(places), training.captions(places)
    )
