"""`oodit.Remembering`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from oodit.errors import InputError
from oodit.numerics.backbones import anatomy
from oodit.numerics.networks.outliers import made_outliers
from oodit.numerics.pooling import mean_pooled

#: A call's arguments by their place or their name.
Arguments = dict[int | str, Any]
_MAIN_INPUTS = (0, "pixel_values", "input_ids")


class Remembering(nn.Module):
    """Your classifier, with a penalty that keeps it able to tell the unknown.

    Call it in place of the network, and add `penalty()` to your loss. It has no weights of its own,
    so you keep your optimiser, and afterwards you use the network as before.

    The penalty makes outliers from the last batch, and is the cross-entropy between the network's
    answer to them and a flat one (outlier exposure: Hendrycks, Mazeika and Dietterich 2019).

    Args:
        network: A torch classifier whose output comes from a linear layer.
        example: A batch of its inputs: a tensor, or a tuple or a dict of its arguments.
        strength: The weight of the penalty.
    """

    def __init__(self, network: nn.Module, example: Any, strength: float = 0.5) -> None:
        super().__init__()
        if not isinstance(network, nn.Module) or isinstance(network, torch.jit.ScriptModule):
            raise InputError(f"Remembering takes a torch.nn.Module, not {type(network).__name__}.")
        if not strength >= 0:
            raise InputError(f"strength must be 0 or more, not {strength!r}.")
        self.network, self.strength = network, strength
        self._last: Arguments | None = None
        arguments = _as_arguments(example)
        with torch.no_grad(), evaluating(network):
            head = anatomy.find_head(network, lambda: _call(network, arguments))
        if head is None:
            raise InputError(
                f"Cannot find the head of {type(network).__name__}: no linear layer makes its "
                "output."
            )
        self.head = head

    def forward(self, *arguments: Any, **named: Any) -> Any:
        """The network's own output."""
        self._last = dict(enumerate(arguments)) | named
        return self.network(*arguments, **named)

    def penalty(self) -> Tensor:
        """For the last batch. It costs half of another pass, and is 0 at best."""
        if self._last is None:
            raise InputError(
                "Call Remembering on a batch, in place of the network, before penalty."
            )
        return self.penalty_for(self._last)

    def penalty_for(self, arguments: Arguments) -> Tensor:
        # Outliers must not reach the statistics of batch normalisation, and must meet the network
        # as it will be used.
        with evaluating(self.network):
            logits = self.read(outliers_for(arguments, share=0.5))[1]
        flat = torch.full_like(logits, 1 / logits.shape[1])
        excess = nn.functional.kl_div(logits.log_softmax(1), flat, reduction="batchmean")
        return self.strength * excess

    def read(self, arguments: Arguments) -> tuple[Tensor, Tensor]:
        """The latent, and a logit for each class."""
        calls: list[anatomy.Call] = []

        def see(call: anatomy.Call) -> None:
            assert call.output is not None
            calls.append(call._replace(output=call.output.clone()))

        with anatomy.watching(self.network, [self.head], see):
            _call(self.network, arguments)
        latent, logits = (mean_pooled(each.float(), True) for each in calls[-1][1:])  # type: ignore[union-attr]
        return latent, torch.cat([-logits / 2, logits / 2], 1) if logits.shape[1] == 1 else logits


def outliers_for(arguments: Arguments, share: float = 1.0) -> Arguments:
    """The same call, on that share of as many made outliers."""
    main = main_input(arguments)
    count = len(arguments[main])
    made = {name: given for name, given in arguments.items() if name != "labels"}
    made[main] = made_outliers(arguments[main].detach())
    rows = slice(max(1, round(share * count)))
    return {
        name: given[rows] if isinstance(given, Tensor) and given.shape[:1] == (count,) else given
        for name, given in made.items()
    }


def main_input(arguments: Arguments) -> int | str:
    tensors = [name for name, given in arguments.items() if isinstance(given, Tensor)]
    if not tensors:
        raise InputError(
            "The network's inputs must be a tensor, or a tuple or a dict that has one."
        )
    return next((name for name in _MAIN_INPUTS if name in tensors), tensors[0])


def _as_arguments(example: Any) -> Arguments:
    given = example if isinstance(example, Mapping | tuple) else (example,)
    arguments: Arguments = dict(given if isinstance(given, Mapping) else enumerate(given))
    main_input(arguments)
    return arguments


def _call(network: nn.Module, arguments: Arguments) -> Any:
    named = {name: given for name, given in arguments.items() if isinstance(name, str)}
    return network(*(given for name, given in arguments.items() if name not in named), **named)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """In eval mode for a block. Each part then gets its own mode back."""
    modes = [(part, part.training) for part in module.modules()]
    try:
        module.eval()
        yield
    finally:
        for part, training in modes:
            part.training = training
