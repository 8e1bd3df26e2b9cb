"""A repair from end to end.

One fine-tuning gives every strength, since the weights on the line between a network and its
fine-tuned copy make networks too (Wortsman et al. 2022).
"""

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import nn

from oodit.core import runtime
from oodit.errors import InputError
from oodit.fitting.settings import Settings
from oodit.jobs.repair.examples import Examples, read_examples
from oodit.jobs.repair.trials import Trial, try_out
from oodit.jobs.repair.tuning import tune
from oodit.methods.representations.base import ClassifierSource
from oodit.numerics.networks.remembering import Remembering, evaluating
from oodit.numerics.networks.training import seeded

STRENGTHS = (0.25, 0.5, 0.75, 1.0)
MOST_ACCURACY_LOST, _LEAST_GAIN, _TIE = 0.005, 0.005, 0.002


class Repair(NamedTuple):
    source: ClassifierSource
    #: A copy, or the original if no strength is better.
    network: nn.Module
    #: The first is of the original.
    trials: list[Trial]
    chosen: Trial
    n_training: int


def run_repair(
    data: Any, settings: Settings, of_calibration: Settings, penalty: float = 0.5
) -> Repair:
    """With a `penalty` of 0 it is the benchmarks' control, and keeps the whole fine-tuning."""
    source, learnt, held = read_examples(data, settings, of_calibration)
    original = source.torch_module()
    network = copy.deepcopy(original)
    weights = [each for each in network.parameters() if each.is_floating_point()]
    if not weights:
        raise InputError(f"{source.network_name} has no weights that can be trained.")
    home, flags = weights[0].device, [each.requires_grad for each in weights]
    with runtime.torch_session() as device, evaluating(network):
        model = Remembering(network.to(device), _example(learnt, device), penalty)
        trials = [try_out(model, learnt, held, 0.0, settings.seed)]
        before = [each.detach().clone() for each in weights]
        if not any(flags):  # it was frozen for use, and not to protect some layers
            _set_trainable(weights, [True] * len(weights))
        with seeded(settings.seed):
            tune(model, learnt, settings.epochs)
        after = [each.detach().clone() for each in weights]

        def set_strength(strength: float) -> None:
            with torch.no_grad():
                for weight, old, new in zip(weights, before, after, strict=True):
                    weight.copy_(torch.lerp(old, new, strength))

        with runtime.progress("Trying each strength", len(STRENGTHS)) as advance:
            for strength in STRENGTHS:
                set_strength(strength)
                trials.append(try_out(model, learnt, held, strength, settings.seed))
                advance(1)
        chosen = best_of(trials) if penalty else trials[-1]
        set_strength(chosen.strength)
    _set_trainable(weights, flags)
    repaired = network.to(home) if chosen.strength else original
    return Repair(source, repaired, trials, chosen, len(learnt))


def best_of(trials: list[Trial]) -> Trial:
    original = trials[0]
    fair = [
        each
        for each in trials
        if each.accuracy >= original.accuracy - MOST_ACCURACY_LOST - 1e-9
        and each.detection >= original.detection + _LEAST_GAIN
    ]
    best = max((each.detection for each in fair), default=0)
    # Made outliers are easier than real ones, so of those that tie, the strongest is best.
    return next((each for each in reversed(fair) if each.detection >= best - _TIE), original)


def _example(examples: Examples, device: torch.device) -> Any:
    arguments = examples.arguments(slice(3), device)
    return arguments.get(0, arguments)


def _set_trainable(weights: list[nn.Parameter], flags: Iterable[bool]) -> None:
    for weight, flag in zip(weights, flags, strict=True):
        weight.requires_grad_(flag)
