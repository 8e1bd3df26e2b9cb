"""From a user's data and settings to a `Model`."""

from typing import Any

import numpy as np

from oodit import runtime
from oodit.components.representations.user_network import NetworkLayer
from oodit.components.scorers.reference import reference_rows
from oodit.data.loading import open_training
from oodit.data.previews import shortened
from oodit.errors import warn
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.uncertainty.linear_classifier import LinearClassifier
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.class_predictor import ClassPredictor, fit_class_predictor
from oodit.pipeline.contamination import find_suspects, warn_of_far_cluster
from oodit.pipeline.digests import sample_of_unique
from oodit.pipeline.drift import find_drift, recording_times
from oodit.pipeline.ensemble_fitter import EnsembleFitter, FitResult
from oodit.pipeline.examples import MOST_EXAMPLES, MOST_VALUES, Examples
from oodit.pipeline.known_inputs import EXCERPT_CHARACTERS, KnownInputs
from oodit.pipeline.model import Model
from oodit.pipeline.profiling import fit_profile
from oodit.pipeline.rare_classes import warn_of_flagged_classes
from oodit.pipeline.recalibration import recalibrated
from oodit.pipeline.settings import Settings
from oodit.pipeline.training_set import TrainingSet, read_training_set


def fit_model(data: Any, settings: Settings) -> Model:
    training = read_training_set(*open_training(data, settings.reading), settings)
    schema, batch = training.schema, training.batch
    views, choice = training.views_for(settings.views)
    runtime.say(f"Fitting on {len(batch):,} inputs: {schema.describe()}.")
    holds_out = training.calibration is None
    if holds_out and any(view.representation.may_know_training_data() for view in views):
        warn(
            "If your network was trained on this data, it finds it more familiar than new inputs, "
            "and false alarms will exceed alpha. Pass calibration data that it has not seen."
        )

    share = settings.contamination
    is_suspect = find_suspects(training, views, share, settings.seed) if share else None
    fitter = EnsembleFitter(
        views,
        schema,
        batch,
        training.labels,
        training.groups,
        settings.seed,
        is_copy=training.is_copy,
        is_extra=training.is_extra,
        is_suspect=is_suspect,
        contamination=share,
    )
    fitted = fitter.run(settings.calibration_method, settings.alpha, calibrate=holds_out)
    first = views[0].representation.spec
    if not share and batch.past is None:  # in time, one event is a cluster of rows
        warn_of_far_cluster(training, fitted.rows, fitted.encodings[first].latent, settings.seed)
    network = training.builder.network
    if network is not None:  # its prediction is wanted, whether or not a view reads its last layer
        fitted.ensemble.representations[NetworkLayer.name] = training.builder.representation(
            NetworkLayer.name
        )
    times = recording_times(training)
    model = Model(
        schema=schema,
        ensemble=fitted.ensemble,
        fusion=fitted.scale.fusion,
        calibration=fitted.calibration or Calibration.fit(np.zeros(1), "given"),
        seed=settings.seed,
        choice=choice,
        n_training=training.sampled_from or len(batch),
        n_sampled=len(batch) if training.sampled_from else None,
        contamination=share,
        n_set_aside=0 if is_suspect is None else int(is_suspect.sum()),
        grouped=training.grouped,
        training_digests=sample_of_unique(training.digests),
        class_names=training.class_names,
        class_predictor=_class_predictor(training, fitter, fitted),
        examples=_examples(training, fitted, first) if settings.examples else None,
        explainer=schema.fit_explainer(
            batch.values if is_suspect is None else batch.values[~is_suspect]
        ),
        class_offsets=fitted.scale.class_offsets,
        sheet=settings.reading.sheet,
        known_inputs=_known_inputs(training, fitted, settings),
        network=network,
        map_scale=fitted.map_scale,
        forward=fitted.forward or find_drift(training, times, fitter, settings.alpha),
    )
    model.profile = fit_profile(model, training, fitted, times)
    if training.calibration is not None:
        model = recalibrated(model, training.calibration)
    if choice is None:
        _warn_if_saturated(model, settings.alpha)
    warn_of_flagged_classes(model.calibration, model.class_names, settings.alpha)
    return model


def _class_predictor(
    training: TrainingSet, fitter: EnsembleFitter, fitted: FitResult
) -> ClassPredictor | LinearClassifier | None:
    network, views = training.builder.network, fitted.ensemble.views
    if training.labels is None:
        return None
    if network is not None:
        latent = training.batch.encodings[NetworkLayer.name].latent
        return LinearClassifier.around(network.head, latent, training.labels, fitter.seed)
    if any(view.scorer.predicts_classes for view in views):
        return None
    is_embedding = fitted.ensemble.representations[views[0].key].frozen
    return fit_class_predictor(
        *fitter.labelled_latents(fitted, views[0].key), fitter.seed, is_embedding
    )


def _known_inputs(
    training: TrainingSet, fitted: FitResult, settings: Settings
) -> KnownInputs | None:
    search = fitted.ensemble.first_search()
    # Names can be as private as the inputs. Row numbers are not.
    is_private = training.schema.id_column() is not None or training.batch.ids.dtype.kind != "i"
    if search is None or (is_private and not settings.examples):
        return None
    labels = None if training.labels is None else training.labels[fitted.rows]
    places = fitted.rows[search[1].kept_rows(len(fitted.rows), labels, settings.seed)]
    excerpts = None
    if settings.examples and training.schema.quotable:
        texts = (" ".join(str(preview).split()) for preview in training.previews(places))
        excerpts = [shortened(text, EXCERPT_CHARACTERS) for text in texts]
    return KnownInputs.of(training.batch.ids[places], excerpts)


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
