"""Fitting around the user's own classifier: its default views, and its classes."""

from typing import Any

import numpy as np

from oodit.core import Array, DefaultViews
from oodit.core.cells import category
from oodit.errors import warn
from oodit.methods.representations.user_network import NetworkLayer, UserNetwork
from oodit.methods.scorers import SCORERS
from oodit.methods.scorers.neighbours import NeighbourScorer
from oodit.methods.spec import format_part, parse_part, split_view

#: How many of the earlier layers the default views read.
DEFAULT_LAYERS = 2
_USUAL_ACCURACY = 0.5
_WHITENED = "knn(trust=auto,k=3,metric=cosine,whiten=true,average=true)"


def layer_spec(layer: str | None) -> str:
    return NetworkLayer(layer).spec


def network_views(network: UserNetwork, of_input: list[str], is_flattered: bool) -> DefaultViews:
    last, layers = layer_spec(None), network.spread_layers(DEFAULT_LAYERS)
    earlier = [layer_spec(layer) for layer in layers] or [last]
    of_input = [_weighted_by_trial(view) for view in of_input]
    if is_flattered:
        # Learning by heart moves the boundaries and the late layers, but hardly these neighbours.
        reason = "your network, with no calibration data: an early layer, and the input"
        return DefaultViews(reason, [f"{earlier[0]}:{_WHITENED}", *of_input])
    views = [
        # The network learnt every class, so a trial without some says little of these.
        f"{last}:knn(k=10,metric=cosine,average=true)",
        f"{last}:gen(trust=0.7)",
        f"{last}:fdbd(trust=0.5)",
        # This one is the mark that the others must meet, so that they cannot drown a good network.
        f"{last}:{_WHITENED}",
        f"{earlier[0]}:relative-mahalanobis(trust=auto)",
        f"{earlier[0]}:{_WHITENED}",
        f"{earlier[-1]}:local-knn(trust=auto,metric=cosine)",
    ]
    return DefaultViews(
        "your network: its last layer, earlier ones, and the input", views + of_input
    )


def _weighted_by_trial(view: str) -> str:
    """Only a search is. The input's other views are for far unknowns, which a trial lacks."""
    representation, scorer = split_view(view)
    name, options = parse_part(scorer)
    is_search = issubclass(SCORERS[name], NeighbourScorer)
    return f"{representation}:{format_part(name, options | {'trust': None})}" if is_search else view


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
