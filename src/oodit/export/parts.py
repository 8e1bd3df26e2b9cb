"""Each exportable representation and scorer, by name."""

from collections.abc import Callable
from typing import Any

from oodit.components.scorers.knn import LEAST_WEIGHT, TIE_MARGIN
from oodit.components.scorers.range import CHANGED_CONSTANT
from oodit.data.schema import Schema
from oodit.export import linear
from oodit.export.graph import DOUBLE, Value
from oodit.export.inputs import Inputs
from oodit.export.trees import forest_measures

#: The fields of an `Encoding`.
Encoded = dict[str, Value]


def _columns(part: Any, inputs: Inputs) -> Value:
    flat = inputs.values.op("Flatten")
    return flat if part.centre is None else (flat - part.centre) / part.scale


def _raw(part: Any, schema: Schema, inputs: Inputs) -> Encoded:
    return {"latent": linear.as_latent(_columns(part, inputs))}


def _pca(part: Any, schema: Schema, inputs: Inputs) -> Encoded:
    latent, residual = linear.split(part.subspace, _columns(part, inputs))
    error = residual * residual / float(len(part.subspace.centre))
    return {"latent": linear.as_latent(latent), "residual": residual, "error": error}


def _network(part: Any, schema: Schema, inputs: Inputs) -> Encoded:
    from oodit.export.networks import encode_network

    return encode_network(part, inputs.values)


def _pretrained(part: Any, schema: Any, inputs: Inputs) -> Encoded:
    from oodit.export.backbone import encode_backbone

    assert inputs.pixels is not None
    return encode_backbone(part.network, schema, inputs.pixels)


REPRESENTATIONS: dict[str, Callable[[Any, Schema, Inputs], Encoded]] = {
    "raw": _raw,
    "pca": _pca,
    "classifier": _network,
    "autoencoder": _network,
    "pretrained": _pretrained,
}


def _forest(part: Any, encoded: Encoded) -> Value:
    latent, trees = encoded["latent"], part.forest.trees_
    measures: dict[str, Value] = latent.graph.shared(trees, lambda: forest_measures(trees, latent))
    return measures[part.measure]


def _last(distances: Value) -> Value:
    return distances.op("Gather", -1, axis=1)


def _knn(part: Any, encoded: Encoded) -> Value:
    distances = linear.search(part.reference, encoded["latent"])[0].columns(0, part.k)
    return distances.reduce("Mean") if part.average else _last(distances)


def _local_knn(part: Any, encoded: Encoded) -> Value:
    distances, indices = linear.search(part.reference, encoded["latent"])
    near, beyond = distances.columns(0, part.k), _last(distances.columns(0, part.k + 1)).widened()
    weights = ((beyond - near) / (beyond * TIE_MARGIN + 1e-30)).clip(LEAST_WEIGHT, 1)
    spacing = near.graph.double(part.spacing).op("Gather", indices.columns(0, part.k))
    return near.reduce("Mean") * weights.reduce("Sum") / (spacing * weights).reduce("Sum")


def _mahalanobis(part: Any, encoded: Encoded) -> Value:
    points = linear.as_latent(linear.whiten(part.whitening, encoded["latent"]))
    return _last(linear.nearest(part.means, points, 1)[0])


def _range(part: Any, encoded: Encoded) -> Value:
    latent = encoded["latent"]
    excess = (part.low - latent).op("Max", latent - part.high) / part.span
    constant = latent.graph.constant(part.low == part.high)
    changed: Value = (constant & (excess > 1.0)).cast(DOUBLE).reduce("Sum")
    excess = constant.where(-0.5, excess)
    worst = excess.reduce("Max")
    inside = excess.reduce("Mean") if part.graded else 0.0
    ranged: Value = (worst > 0.0).where((worst.clip(0) + 1.0).op("Log"), inside)
    return (changed > 0.0).where(
        ranged.op("Max", changed.clip(1).op("Log") + CHANGED_CONSTANT), ranged
    )


def _residual(part: Any, encoded: Encoded) -> Value:
    if part.subspace is None:
        return encoded["residual"]
    return linear.split(part.subspace, encoded["latent"])[1]


def _log_sum_exp(logits: Value) -> Value:
    top = logits.reduce("Max")
    return (logits - top.widened()).op("Exp").reduce("Sum").op("Log") + top


def _msp(part: Any, encoded: Encoded) -> Value:
    logits = encoded["logits"]
    ordered = logits.graph.several(2, "TopK", logits, logits.op("Shape", start=1))[0]
    return _log_sum_exp(ordered.columns(1, 2**31)) - logits.reduce("Max")


SCORERS: dict[str, Callable[[Any, Encoded], Value]] = {
    "forest-entropy": _forest,
    "forest-variance": _forest,
    "knn": _knn,
    "local-knn": _local_knn,
    "mahalanobis": _mahalanobis,
    "range": _range,
    "reconstruction": lambda part, encoded: encoded["error"],
    "residual": _residual,
    "msp": _msp,
    "max-logit": lambda part, encoded: 0.0 - encoded["logits"].reduce("Max"),
    "energy": lambda part, encoded: (
        _log_sum_exp(encoded["logits"] / float(part.temperature)) * -float(part.temperature)
    ),
}
