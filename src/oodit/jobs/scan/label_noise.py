"""How likely each label is to be wrong, given what held-out classifiers make of its input.

The classifiers vote for the true class, and a matrix says how often each true class gets each
label (Dawid and Skene 1979; Goldberger and Ben-Reuven 2017). Both are fitted to the given labels,
so a confusion that is common in this data counts for more than one that is rare.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from oodit.core import Array

_ROUNDS = 30
#: A class's own confusions count for half once it has this many inputs.
_PRIOR_INPUTS = 20
_HIGHEST_RATE = 0.35
#: Where the fit starts: the summed weight of the classifiers, and the share of wrong labels.
_UNSURE, _SURE = (1.0, 0.03), (3.0, 0.2)
#: A smaller gain in log-likelihood is chance.
_MARGIN = 2
_MOST_FITTED = 20_000


class Votes(NamedTuple):
    #: (inputs, candidates): classes. The first is the given label, and the others the likeliest.
    classes: Array
    #: (inputs, candidates, classifiers): log-probabilities.
    logs: Array


class _Fit(NamedTuple):
    posterior: Array
    unaided: Array
    log_likelihood: float


def true_classes(votes: Votes, count: int) -> tuple[Array, Array]:
    """Each candidate's chance of being the true class, and the same if the label were hidden.

    Unsure votes and few wrong labels can explain the data as well as sure votes and many. Classes
    that truly overlap have a middle where the unsure votes do better, so they must show that.
    """
    unsure, sure = (_fit(votes, count, *start) for start in (_UNSURE, _SURE))
    chosen = unsure if unsure.log_likelihood > sure.log_likelihood + _MARGIN else sure
    return chosen.posterior, chosen.unaided


def _fit(votes: Votes, count: int, weight: float, rate: float) -> _Fit:
    """By expectation and maximisation."""
    classes = votes.classes
    pairs, places = np.unique(classes * count + classes[:, :1], return_inverse=True)
    places = places.reshape(classes.shape)
    weights = np.full(votes.logs.shape[2], weight / votes.logs.shape[2])
    chances = _evenly(rate, classes.shape, count)
    sample = slice(None, None, 1 + len(classes) // _MOST_FITTED)
    for done in range(_ROUNDS):
        if done > _ROUNDS // 10:  # the confusions settle first
            weights = _fit_weights(votes.logs[sample], chances[sample], weights)
        unaided = softmax(votes.logs @ weights, axis=1)
        likelihood = (unaided * chances).sum(axis=1, keepdims=True)
        posterior = unaided * chances / likelihood
        rate = float(np.clip(1 - posterior[:, 0].mean(), 1e-4, _HIGHEST_RATE))
        # Without the input's own share, so that no label vouches for its own confusion.
        confused = np.bincount(places.ravel(), posterior.ravel(), len(pairs))[places] - posterior
        sizes = np.bincount(classes.ravel(), posterior.ravel(), count)[classes] - posterior
        usual = _evenly(rate, classes.shape, count)
        chances = (confused.clip(0) + _PRIOR_INPUTS * usual) / (sizes + _PRIOR_INPUTS)
    return _Fit(posterior, unaided, float(np.log(likelihood).sum()))


def _evenly(rate: float, shape: tuple[int, ...], count: int) -> Array:
    chances = np.full(shape, rate / (count - 1))
    chances[:, 0] = 1 - rate
    return chances


def _fit_weights(logs: Array, chances: Array, start: Array) -> Array:
    """Of the classifiers: those under which the given labels are likeliest."""
    from scipy.optimize import minimize

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        unaided = np.exp(log_softmax(logs @ weights, axis=1))
        likelihood = (unaided * chances).sum(axis=1, keepdims=True)
        gradient = np.einsum("ic,icw->w", unaided - unaided * chances / likelihood, logs)
        return -np.log(likelihood).mean(), gradient / len(logs)

    bounds = [(0, 3)] * len(start)
    found = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": 3})
    return np.asarray(found.x)
