"""From a fit to its `DataProfile`."""

import numpy as np

from oodit.core import Array
from oodit.fitting.cross_fitter import FitResult
from oodit.fitting.training_set import TrainingSet
from oodit.kinds.abilities import Columns
from oodit.methods.representations.raw import Raw
from oodit.model.ensemble import ViewEnsemble
from oodit.model.model import Model
from oodit.model.profile.data_profile import DataProfile
from oodit.model.profile.histogram import Histogram
from oodit.model.profile.kernel_mean import KernelMean, Latent
from oodit.model.profile.variation import Order, Variation
from oodit.numerics.sampling import sample_of

_MOST_ENCODED, _MOST_VALUES, _FEWEST_HELD_OUT = 5000, 20_000_000, 200
_MOST_PROBABILITIES = 4_000_000
_FLAG_LEVELS = [0.75, 0.95]


def fit_profile(model: Model, result: FitResult, times: Array | None) -> DataProfile:
    """`times` has one for each input, if they say when they were recorded."""
    fitted, training = result.fitted, result.fitted.training
    batch, kind, order = training.batch, model.kind, _order(training, times)

    def order_of(rows: Array) -> Order | None:
        return None if order is None else order.take(rows)

    drawn = np.flatnonzero(~training.is_extra)
    columns = zip(
        Columns.of(kind).variable_cells(batch).T, Columns.of(kind).variables(), strict=True
    )
    histograms = [Histogram.fit(cells[drawn], each, order_of(drawn)) for cells, each in columns]

    held = np.setdiff1d(drawn, fitted.rows)
    is_trained = any(part.slow for part in model.ensemble.representations.values())
    is_held_out = is_trained and len(held) >= _FEWEST_HELD_OUT and not model.record.contamination
    most = min(
        _MOST_ENCODED,
        _MOST_VALUES // batch.flat.shape[1],
        _MOST_PROBABILITIES // max(1, len(model.classes.names)),
    )
    rows = sample_of(held if is_held_out else drawn, most, model.record.seed)
    sample = batch.take(rows)
    if len(fitted.rows) < len(batch):
        encodings = fitted.encode(rows)
    else:
        encodings = {k: each.take(rows) for k, each in (batch.encodings | fitted.encodings).items()}
    latents = []
    for column, key in _latent_keys(model.ensemble, is_held_out).items():
        where, places = Latent(key, column), np.arange(len(rows))
        if column is None and model.ensemble.features is not None and not is_held_out:
            # Features favour the categories that chance made common, so other rows choose them.
            chosen = sample_of(places, max(1, len(rows) // 4), model.record.seed)
            where = Latent(features=kind.fit_features(sample.values[chosen]))
            places = np.delete(places, chosen)
        latent = where.read(sample, encodings)[places]
        latents.append(KernelMean.fit(where, latent, order_of(rows[places]), model.record.seed))
    prediction = model.predict_classes(encodings)
    probabilities = np.zeros((len(rows), 0)) if prediction is None else prediction.probabilities
    scores = result.fusion.apply(result.held.scores, result.held.nearest)
    scores = scores if len(scores) else np.zeros(1)
    is_strange = scores[:, None] > np.quantile(scores, _FLAG_LEVELS)
    unreadable = len(batch.records.problems)
    return DataProfile(
        histograms,
        np.pad(probabilities.sum(axis=0), (0, len(model.classes.names) - probabilities.shape[1])),
        latents,
        readable=len(batch.records) - unreadable,
        unreadable=unreadable,
        class_variation=Variation.fit(probabilities, order_of(rows)),
        flag_variation=Variation.fit(is_strange, order_of(result.held.rows)),
    )


def _latent_keys(ensemble: ViewEnsemble, is_held_out: bool) -> dict[str | None, str | None]:
    """For the input and each of its fields, the first latent that treats the sample as it will
    treat new inputs. One that was fitted to the sample does not."""
    keys: dict[str | None, str | None] = {}
    for view in ensemble.views:
        part = ensemble.representations[view.key]
        is_fair = is_held_out or part.frozen or isinstance(part, Raw)
        if keys.get(part.column) is None:
            keys[part.column] = view.key if is_fair else None
    return keys


def _order(training: TrainingSet, times: Array | None) -> Order | None:
    """None if nothing says that the inputs depend on each other."""
    splitter, count = training.splitter, len(training.batch)
    sequence = splitter.sequence() if times is None else np.argsort(times, kind="stable")
    if sequence is None:
        return None
    in_time = splitter.in_runs or times is not None
    return Order(np.argsort(sequence) / count, training.sampled_from or count, in_time)
