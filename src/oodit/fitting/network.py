"""Fitting around the user's own classifier: its default views, and its classes."""

from typing import Any

import numpy as np

from oodit.core import Array, DefaultViews
from oodit.core.cells import category
from oodit.errors import warn
from oodit.methods.representations.user_network import NetworkLayer, UserNetwork

#: How many of the earlier layers the default views read.
DEFAULT_LAYERS = 2
_USUAL_ACCURACY = 0.5


def layer_spec(layer: str | None) -> str:
    return NetworkLayer(layer).spec


def network_views(network: UserNetwork, of_input: list[str], is_flattered: bool) -> DefaultViews:
    layers = network.spread_layers(DEFAULT_LAYERS)
    earlier = [layer_spec(layer) for layer in layers] or [layer_spec(None)]
    if is_flattered:
        # Learning by heart moves the boundaries and the late layers, but hardly these neighbours.
        view = f"{earlier[0]}:knn(trust=0.7,k=3,metric=cosine,whiten=true,average=true)"
        reason = "your network, with no calibration data: an early layer, and the input"
        return DefaultViews(reason, [view, *of_input])
    views = [
        # The last layer learnt every class, so leaving one out would flatter its views.
        f"{layer_spec(None)}:knn(trust=0.7,k=10,metric=cosine,average=true)",
        f"{layer_spec(None)}:fdbd",
        f"{earlier[0]}:relative-mahalanobis(trust=auto)",
        f"{earlier[0]}:knn(trust=auto,k=3,metric=cosine,whiten=true,average=true)",
        f"{earlier[-1]}:local-knn(trust=auto,metric=cosine)",
    ]
    return DefaultViews(
        "your network: its last layer, earlier ones, and the input", views + of_input
    )


def network_classes(
    logits: Array, own_names: list[str] | None, labelled: tuple[Array, list[Any]] | None
) -> tuple[Array, list[Any]]:
    """Class numbers for the inputs, in which class k is output k, and a name for each class.

    Without labels, each input's class is the network's prediction. Labels that the network has no
    output for are numbered after its own.
    """
    count = logits.shape[1]
    predicted = logits.argmax(axis=1)
    is_named = own_names is not None and len(own_names) == count
    names: list[Any] = list(own_names or ()) if is_named else list(range(count))
    if labelled is None:
        return predicted, names
    labels, given = labelled
    outputs = _by_name(given, names) or _by_name(given, list(range(count)))
    outputs = outputs or outputs_by_agreement(labels, predicted, len(given), count)
    names += [None] * (max(outputs) + 1 - count)
    for name, output in zip(given, outputs, strict=True):
        names[output] = name
    numbers = np.array(outputs)[labels]
    if (accuracy := np.mean(numbers == predicted)) < _USUAL_ACCURACY:
        warn(
            f"The network predicts only {accuracy:.0%} of the labels. Check that these are its "
            "classes, and that the inputs are scaled as they were for its training."
        )
    return numbers, names


def _by_name(given: list[Any], names: list[Any]) -> list[int] | None:
    places = {category(name): place for place, name in enumerate(names)}
    found = [places.get(category(name), -1) for name in given]
    return found if min(found) >= 0 and len(set(found)) == len(found) else None


def outputs_by_agreement(labels: Array, predicted: Array, classes: int, outputs: int) -> list[int]:
    from scipy.optimize import linear_sum_assignment

    agreement = np.zeros((classes, max(classes, outputs)))
    np.add.at(agreement, (labels, predicted), 1)
    return [int(output) for output in linear_sum_assignment(agreement, maximize=True)[1]]
