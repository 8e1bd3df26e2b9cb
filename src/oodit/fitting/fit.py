"""From a user's data and settings to a `Model`."""

from dataclasses import replace
from typing import Any

import numpy as np

from oodit.core import inputs_needed, runtime
from oodit.core.cells import as_text, shortened
from oodit.errors import InputError, warn
from oodit.fitting.class_predictor import class_predictor
from oodit.fitting.contamination import find_far_inputs, find_suspects, warn_of_far_cluster
from oodit.fitting.cross_fitter import CrossFitter
from oodit.fitting.drift import allowing_for_drift, recording_times
from oodit.fitting.fitted_views import FittedViews
from oodit.fitting.flattery import check_not_flattered
from oodit.fitting.known_accuracy import measured_by_rounds
from oodit.fitting.picked_samples import check_not_picked
from oodit.fitting.profiling import fit_profile
from oodit.fitting.rare_classes import warn_of_flagged_classes
from oodit.fitting.recalibration import calibrated_on
from oodit.fitting.settings import Settings
from oodit.fitting.splitters import without
from oodit.fitting.training_set import read_training_set
from oodit.kinds.abilities import Explains, Previews
from oodit.kinds.loading import open_training
from oodit.methods.representations.outside.base import OUTSIDE
from oodit.methods.representations.user_network import NetworkLayer
from oodit.methods.scorers.neighbours import reference_rows
from oodit.model.additions.spaces import HeldOutInputs
from oodit.model.classes import Classes
from oodit.model.digests import sample_of_unique
from oodit.model.explaining import Examples, Explaining, KnownInputs
from oodit.model.model import FitRecord, Model
from oodit.model.profile.data_profile import DataProfile
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.sampling import sample_of

#: At most this many examples, and this many latent values between them.
_MOST_EXAMPLES, _MOST_VALUES = 400, 200_000
_EXCERPT_CHARACTERS = 80


def fit_model(data: Any, settings: Settings) -> Model:
    settings = replace(settings, predicts=True)
    if settings.calibration is None and settings.calibration_labels is not None:
        raise InputError("calibration_y holds the labels of calibration, so it needs that too.")
    training = read_training_set(*open_training(data, settings), settings)
    training, drifting = allowing_for_drift(training, settings)
    kind, batch = training.kind, training.batch
    views, choice = training.views_for(settings.views)
    runtime.say(f"Fitting on {len(batch):,} inputs: {kind.describe()}.")
    holds_out = training.calibration is None
    if holds_out:
        check_not_flattered(training, views, settings)

    share, splitter = settings.contamination or 0.0, training.splitter
    if settings.contamination is None:
        # Far inputs may be normal, so they count as false alarms: up to half of those allowed.
        is_suspect, most_suspect = find_far_inputs(training, views), settings.alpha / 2
    else:
        is_suspect, most_suspect = find_suspects(training, views, share) if share else None, 1.0
    fitter = CrossFitter(training, views, is_suspect, share, most_suspect)
    scores = inputs_needed(settings.alpha) if holds_out else 0
    splits = splitter.for_fit(fitter.needs(settings.calibration_method, scores))
    result = fitter.run(splits)
    fitted, fusion, calibrator, _, map_scale = result
    if not share and not splitter.in_runs:  # or else one event is a cluster of rows
        warn_of_far_cluster(fitted)
    ensemble, network = fitted.ensemble, training.builder.network
    if network is not None:  # its prediction is wanted, whether or not a view reads its last layer
        last_layer = training.builder.representation(NetworkLayer.name)
        ensemble.representations[NetworkLayer.name] = last_layer
    if (outside := training.builder.outside) is not None:
        ensemble.representations[OUTSIDE] = outside
    trusted = batch.values if is_suspect is None else batch.values[~is_suspect]
    explaining = Explaining(
        Explains.of(kind).fit_explainer(trusted),
        _examples(fitted) if settings.examples else None,
        _known_inputs(fitted, settings.examples),
        map_scale,
    )
    record = FitRecord(
        seed=settings.seed,
        choice=choice,
        n_training=training.sampled_from or len(batch),
        n_sampled=len(batch) if training.sampled_from else None,
        contamination=share,
        n_set_aside=len(batch) - len(trusted),
        training_digests=sample_of_unique(training.digests),
        sheet=settings.sheet,
        drifting_columns=drifting,
    )
    classes = Classes(training.class_names, class_predictor(fitted))
    empty = DataProfile([], np.zeros(0), [], 0, 0)
    model = Model(kind, ensemble, fusion, calibrator, classes, explaining, empty, record, network)
    model = replace(model, profile=fit_profile(model, result, recording_times(training)))
    if training.calibration is not None:
        model = calibrated_on(model, training.calibration, settings.calibration_labels)
        title = training.calibration.title
        if not splitter.in_runs:
            check_not_picked(model.calibrator.scores, calibrator, settings.alpha, title)
    elif calibrator.method == "split" and any(space.flatters for space in model.spaces()):
        unseen = without(np.setdiff1d(np.flatnonzero(~training.is_extra), fitted.rows), is_suspect)
        rows = sample_of(unseen, HeldOutInputs.MOST, settings.seed)
        model = replace(model, held_out=HeldOutInputs.of(model.spaces(), fitted.encode(rows)))
    if model.accuracy is None and not model.guards:
        model = replace(model, accuracy=measured_by_rounds(model, fitter, splits, result))
    elif model.accuracy is None and outside is not None:
        warn(model.why_no_accuracy())
    if choice is None:
        _warn_if_saturated(model, settings.alpha)
    warn_of_flagged_classes(model.calibrator, model.classes.names, settings.alpha)
    return model


def _known_inputs(fitted: FittedViews, with_examples: bool) -> KnownInputs | None:
    training, places = fitted.training, fitted.reference()
    # Names can be as private as the inputs. Row numbers are not.
    is_private = training.kind.id_column() is not None or training.batch.ids.dtype.kind != "i"
    if places is None or (is_private and not with_examples):
        return None
    ids, excerpts = training.batch.ids[places], None
    if with_examples and Previews.of(training.kind).quotable:
        texts = (" ".join(str(preview).split()) for preview in training.previews(places))
        excerpts = [shortened(text, _EXCERPT_CHARACTERS) for text in texts]
    return KnownInputs(ids if ids.dtype.kind in "iu" else [*map(as_text, ids)], excerpts)


def _warn_if_saturated(model: Model, alpha: float) -> None:
    calibrator = model.calibrator
    p_values = calibrator.p_values(calibrator.scores)
    tied = np.mean(p_values == p_values[-1])
    capped = all(view.scorer.saturates for view in model.ensemble.views)
    if tied > max(alpha if capped else 0.999, 1.5 / len(calibrator)):
        warn(
            f"{tied:.0%} of the calibration inputs tie for the highest score. If these views can "
            "score no higher, nothing will be flagged: add another view, such as raw:knn."
        )


def _examples(fitted: FittedViews) -> Examples:
    training, latent = fitted.training, fitted.encodings[fitted.ensemble.views[0].key].latent
    most = max(1, min(_MOST_EXAMPLES, _MOST_VALUES // latent.shape[1]))
    chosen = reference_rows(len(latent), fitted.labels, most, seed=0)
    places = fitted.rows[chosen]
    return Examples(
        Neighbours(latent[chosen]), training.previews(places), training.captions(places)
    )
