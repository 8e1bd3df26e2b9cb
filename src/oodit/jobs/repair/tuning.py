"""The fine-tuning."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from oodit.core import runtime
from oodit.jobs.repair.examples import Examples
from oodit.jobs.repair.trials import outputs_of
from oodit.numerics.networks.remembering import Remembering
from oodit.numerics.networks.training import Plan, minibatches

_BATCH = 64
#: A transformer is thrown off by steps that a convolutional or a dense network needs.
_RATE, _TRANSFORMER_RATE = 1e-3, 1e-4
_TEMPERATURE = 4
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 6, 300, 1000
#: A small network needs more steps, and can afford them: this over its operations for one input.
_CHEAP, _CHEAP_STEPS = 2 * 10**9, 3000


def tune(model: Remembering, examples: Examples, epochs: int | None) -> None:
    """Call it inside `seeded`, in eval mode, so that batch normalisation keeps its statistics."""
    network, device = model.network, runtime.torch_device()
    is_transformer = any(isinstance(part, nn.LayerNorm) for part in network.modules())
    rate = _TRANSFORMER_RATE if is_transformer else _RATE
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.read(examples.arguments(slice(1), device))
    fewest = min(max(_CHEAP // max(counter.get_total_flops(), 1), _FEWEST_STEPS), _CHEAP_STEPS)
    plan = Plan(epochs, _EPOCHS, (fewest, max(fewest, _MOST_STEPS)), _BATCH, rate)
    steps = plan.steps(len(examples))
    original = torch.from_numpy(outputs_of(model, examples, torch.arange(len(examples))).logits)
    optimiser = torch.optim.Adam([each for each in network.parameters() if each.requires_grad])
    with runtime.progress("Fine-tuning", steps) as advance, torch.enable_grad():
        for step, rows in zip(range(steps), minibatches(len(examples), _BATCH), strict=False):
            arguments = examples.arguments(rows, device)
            logits = model.read(arguments)[1]
            loss = functional.cross_entropy(logits, examples.labels[rows].to(device))
            loss = loss + _departure(logits, original[rows].to(device))
            if model.strength:
                loss = loss + model.penalty_for(arguments)
            optimiser.param_groups[0]["lr"] = plan.rate(step / steps)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            advance(1)
    network.zero_grad()


def _departure(logits: Tensor, original: Tensor) -> Tensor:
    """Distillation (Hinton, Vinyals and Dean 2015). The labels of a sample hold less than the
    network had learnt, so its own answers are kept too."""
    now, before = ((each / _TEMPERATURE).log_softmax(1) for each in (logits, original))
    return _TEMPERATURE**2 * functional.kl_div(now, before, reduction="batchmean", log_target=True)
