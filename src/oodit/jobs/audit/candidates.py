"""Which views an audit compares, and against which reference."""

from typing import Any

from oodit.fitting.network import layer_spec
from oodit.fitting.training_set import TrainingSet
from oodit.methods.view import View, ViewParts

SWEPT_WEIGHTS = (0.0, 0.1, 0.5, 0.9, 0.99, 1.0)
SWEPT_VIEWS = [f"hybrid(weight={weight}):knn" for weight in SWEPT_WEIGHTS]
#: They look for strange training inputs, and are cheap enough to fit once for each fold.
SCREENING_SCORERS = ("knn(k=10,average=true)", "local-knn", "residual")
MOST_LAYERS = 7


def reference_for(training: TrainingSet, views: list[ViewParts]) -> str:
    """The spec of the space that stands for the input. Distances between pixels say little of
    photos, and those between trigrams little of text, so for those it is the default backbone."""
    if training.backbone is not None:
        return training.backbone
    if raw := next((p.representation for p in views if p.representation.name == "raw"), None):
        return raw.spec
    return training.kind.plain_representation(training.batch.values)


def default_grid(training: TrainingSet, own: list[Any], reference: str) -> list[View]:
    labelled = len(training.class_names) > 1
    if training.builder.network is not None:
        # The remedy keeps that network, so no other is trained.
        usual = [View(layer_spec(None), scorer) for scorer in ("msp", "energy")]
        parts = [layer_spec(None), *own, reference]
        return usual + [View(part, scorer) for part in parts for scorer in ("knn", "mahalanobis")]
    representations = [*own, *["classifier"] * labelled, "autoencoder", reference]
    scorers = [*["forest-entropy"] * labelled, "knn", "mahalanobis"]
    return [
        View(representation, scorer) for representation in representations for scorer in scorers
    ]


def layer_views(training: TrainingSet) -> list[str]:
    """One for each of some layers of the user's network, in order, and one for its last."""
    network = training.builder.network
    if network is None:
        return []
    return [f"{layer_spec(layer)}:knn" for layer in (*network.spread_layers(MOST_LAYERS), None)]
