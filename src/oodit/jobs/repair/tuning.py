"""The fine-tuning."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from oodit.core import runtime
from oodit.jobs.repair.examples import Examples
from oodit.jobs.repair.trials import outputs_of
from oodit.numerics.networks.remembering import Remembering
from oodit.numerics.networks.training import Plan, descend

_BATCH = 64
#: A transformer is thrown off by steps that a convolutional or a dense network needs.
_RATE, _TRANSFORMER_RATE = 1e-3, 1e-4
_TEMPERATURE = 4
#: The steps are this over the network's operations for one input, so that a repair takes minutes.
_BUDGET, _FEWEST_STEPS, _MOST_STEPS = 8 * 10**10, 300, 1000
#: Longer tuning loses near unknowns, but a tiny network needs it. It gets the steps of this budget.
_CHEAP, _CHEAP_STEPS = 2 * 10**9, 3000


def tune(model: Remembering, examples: Examples, epochs: int | None) -> None:
    """Call it inside `seeded`, in eval mode, so that batch normalisation keeps its statistics."""
    network, device = model.network, runtime.torch_device()
    is_transformer = any(isinstance(part, nn.LayerNorm) for part in network.modules())
    rate = _TRANSFORMER_RATE if is_transformer else _RATE
    rows = examples.by_length(torch.arange(len(examples)))
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.read(examples.arguments(rows[[len(rows) // 2]], device))
    cost = max(counter.get_total_flops(), 1)
    steps = max(min(_BUDGET // cost, _MOST_STEPS), min(_CHEAP // cost, _CHEAP_STEPS), _FEWEST_STEPS)
    plan = Plan(epochs, 0, (steps, steps), _BATCH, rate, longest_gradient=1.0)
    original = torch.from_numpy(outputs_of(model, examples, rows).logits)[rows.argsort()]

    def loss_of(rows: Tensor) -> Tensor:
        arguments = examples.arguments(rows, device)
        logits = model.read(arguments)[1]
        loss = functional.cross_entropy(logits, examples.labels[rows].to(device))
        loss = loss + _departure(logits, original[rows].to(device))
        return loss + model.penalty_for(arguments) if model.strength else loss

    losses = map(loss_of, examples.minibatches(_BATCH))
    descend(network, losses, plan.steps(len(examples)), plan, "Fine-tuning")


def _departure(logits: Tensor, original: Tensor) -> Tensor:
    """Distillation (Hinton, Vinyals and Dean 2015). The labels of a sample hold less than the
    network had learnt, so its own answers are kept too."""
    now, before = ((each / _TEMPERATURE).log_softmax(1) for each in (logits, original))
    return _TEMPERATURE**2 * functional.kl_div(now, before, reduction="batchmean", log_target=True)
