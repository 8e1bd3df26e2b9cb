"""From a user's data and settings to a `Model`."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.calibration.forward import DriftingCalibrator
from oodit.core import inputs_needed, runtime
from oodit.core.cells import shortened
from oodit.errors import warn
from oodit.fitting.contamination import find_suspects, warn_of_far_cluster
from oodit.fitting.cross_fitter import CrossFitter, FitResult
from oodit.fitting.drift import find_drift, recording_times
from oodit.fitting.profiling import fit_profile
from oodit.fitting.rare_classes import warn_of_flagged_classes
from oodit.fitting.recalibration import recalibrated
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet, read_training_set
from oodit.kinds.abilities import Explains, Previews
from oodit.kinds.loading import open_training
from oodit.methods.representations.user_network import NetworkLayer
from oodit.methods.scorers.neighbours import reference_rows
from oodit.model.classes import Classes, ClassPredictor, fit_class_predictor
from oodit.model.digests import sample_of_unique
from oodit.model.explaining import (
    EXCERPT_CHARACTERS,
    MOST_EXAMPLES,
    MOST_VALUES,
    Examples,
    Explaining,
    KnownInputs,
)
from oodit.model.model import FitRecord, Model
from oodit.model.profile.data_profile import DataProfile
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.uncertainty.linear_classifier import LinearClassifier


def fit_model(data: Any, settings: Settings) -> Model:
    training = read_training_set(*open_training(data, settings), settings)
    kind, batch = training.kind, training.batch
    views, choice = training.views_for(settings.views)
    runtime.say(f"Fitting on {len(batch):,} inputs: {kind.describe()}.")
    holds_out = training.calibration is None
    if holds_out and any(view.representation.may_know_training_data() for view in views):
        warn(
            "If your network was trained on this data, it finds it more familiar than new inputs, "
            "and false alarms will exceed alpha. Pass calibration data that it has not seen."
        )

    share, seed, splitter = settings.contamination or 0.0, settings.seed, training.splitter
    is_suspect = find_suspects(training, views, share, seed) if share else None
    fitter = CrossFitter(views, kind, batch, training.labels, seed, is_suspect, share)
    scores = inputs_needed(settings.alpha) if holds_out else 0
    splits = splitter.for_fit(fitter.needs(settings.calibration_method, scores))
    fitted = fitter.run(splits, splitter.in_runs)
    first = views[0].representation.spec
    if not share and not splitter.in_runs:  # or else one event is a cluster of rows
        warn_of_far_cluster(training, fitted.rows, fitted.encodings[first].latent, seed)
    network = training.builder.network
    if network is not None:  # its prediction is wanted, whether or not a view reads its last layer
        last_layer = training.builder.representation(NetworkLayer.name)
        fitted.ensemble.representations[NetworkLayer.name] = last_layer
    times, calibrator = recording_times(training), fitted.calibrator
    if (drift := find_drift(training, times, fitter, settings.alpha)) is not None:
        calibrator = DriftingCalibrator.of(calibrator, drift)
    trusted = batch.values if is_suspect is None else batch.values[~is_suspect]
    explaining = Explaining(
        Explains.of(kind).fit_explainer(trusted),
        _examples(training, fitted, first) if settings.examples else None,
        _known_inputs(training, fitted, settings),
        fitted.map_scale,
    )
    record = FitRecord(
        seed=seed,
        choice=choice,
        n_training=training.sampled_from or len(batch),
        n_sampled=len(batch) if training.sampled_from else None,
        contamination=share,
        n_set_aside=len(batch) - len(trusted),
        training_digests=sample_of_unique(training.digests),
        sheet=settings.sheet,
    )
    classes = Classes(training.class_names, _class_predictor(training, fitter, fitted))
    empty = DataProfile([], np.zeros(0), [], 0, 0)
    model = Model(
        kind,
        fitted.ensemble,
        fitted.fusion,
        calibrator,
        classes,
        explaining,
        empty,
        record,
        network,
    )
    model = replace(model, profile=fit_profile(model, training, fitted, times))
    if training.calibration is not None:
        model = recalibrated(model, training.calibration)
    if choice is None:
        _warn_if_saturated(model, settings.alpha)
    warn_of_flagged_classes(model.calibrator, model.classes.names, settings.alpha)
    return model


def _class_predictor(
    training: TrainingSet, fitter: CrossFitter, fitted: FitResult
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
    is_private = training.kind.id_column() is not None or training.batch.ids.dtype.kind != "i"
    if search is None or (is_private and not settings.examples):
        return None
    labels = None if training.labels is None else training.labels[fitted.rows]
    places = fitted.rows[search[1].kept_rows(len(fitted.rows), labels, settings.seed)]
    excerpts = None
    if settings.examples and Previews.of(training.kind).quotable:
        texts = (" ".join(str(preview).split()) for preview in training.previews(places))
        excerpts = [shortened(text, EXCERPT_CHARACTERS) for text in texts]
    return KnownInputs.of(training.batch.ids[places], excerpts)


def _warn_if_saturated(model: Model, alpha: float) -> None:
    calibrator = cast(FixedCalibrator, model.calibrator)
    tied = np.mean(calibrator.bounds >= calibrator.scores[-1])
    capped = all(view.scorer.saturates for view in model.ensemble.views)
    if tied > max(alpha if capped else 0.999, 1.5 / len(calibrator)):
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
