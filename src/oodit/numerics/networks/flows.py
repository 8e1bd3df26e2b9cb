"""Normalizing flows."""

import math
import re
from collections.abc import Iterator

import torch
import zuko
from torch import Tensor, nn

from oodit.core.stored import State
from oodit.numerics.networks.training import Plan

FLOW_PLAN = Plan(usual_epochs=10, step_range=(300, 2000), learning_rate=2e-3)


class MaskedFlow(nn.Module):
    """A masked autoregressive flow (Papamakarios et al. 2017), from zuko."""

    def __init__(self, width: int, transforms: int) -> None:
        super().__init__()
        self.flow = zuko.flows.MAF(width, transforms=transforms, hidden_features=[64, 64])

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The point in the Gaussian base space, and the log density of the input."""
        base, log_jacobian = self.flow().transform.call_and_ladj(inputs)
        return base, _standard_log_density(base) + log_jacobian

    def loss(self, inputs: Tensor, jitter: float) -> Tensor:
        """Without some noise, the density collapses onto constant and discrete columns."""
        log_density: Tensor = self(inputs + jitter * torch.randn_like(inputs))[1]
        return -log_density.mean() / inputs.shape[1]

    def stored_tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Found by their place, and not by zuko's names for them."""
        for number, step in enumerate(self.flow.transform.transforms):
            layers = [layer for layer in step.modules() if isinstance(layer, nn.Linear)]
            for place, layer in enumerate(layers):
                (mask,) = layer.buffers()
                yield f"step{number}.layer{place}.weight", layer.weight
                yield f"step{number}.layer{place}.bias", layer.bias
                yield f"step{number}.layer{place}.mask", mask
            if not layers:  # a flow of one feature has nothing to condition on
                shift, scale = step.parameters()
                yield f"step{number}.shift", shift
                yield f"step{number}.scale", scale


def rename_zuko_weights(state: State) -> State:
    """Version 1 stored zuko's own names, and its constants: the orders and the base Gaussian."""
    weights = {}
    for name, array in state["module"].items():
        owner, in_zuko, rest = name.partition(".flow.")
        if not in_zuko:
            weights[name] = array
        elif found := re.fullmatch(r"transform\.transforms\.(\d+)\.hyper\.(\d+)\.(\w+)", rest):
            layer = int(found[2]) // 2  # zuko counts the activations too
            weights[f"{owner}.step{found[1]}.layer{layer}.{found[3]}"] = array
        elif found := re.fullmatch(r"transform\.transforms\.(\d+)\.phi\.([01])", rest):
            weights[f"{owner}.step{found[1]}.{('shift', 'scale')[int(found[2])]}"] = array
    return state | {"module": weights}


class RadialFlows(nn.Module):
    """One radial flow (Rezende and Mohamed 2015) for each class, all evaluated at once.

    Each begins with a shift and a scale. Radial steps alone move mass so slowly that the densest
    place would stay the origin, between the classes.
    """

    def __init__(self, width: int, classes: int, transforms: int) -> None:
        super().__init__()
        self.shift, self.log_scale = (nn.Parameter(torch.zeros(classes, width)) for _ in range(2))
        self.centres = nn.Parameter(torch.randn(transforms, classes, width))
        self.shapes = nn.Parameter(torch.randn(transforms, 2, classes) / 10)

    def forward(self, points: Tensor) -> Tensor:
        """(inputs, classes): the log density under each class."""
        moved = (points[:, None] - self.shift) * self.log_scale.exp()
        log_jacobian = self.log_scale.sum(dim=1)
        for centre, (alpha, pull) in zip(
            self.centres, nn.functional.softplus(self.shapes), strict=True
        ):
            offset = moved - centre
            reach = 1 / (alpha + offset.norm(dim=2))
            stretch = (pull - alpha) * reach  # above -1, which keeps the map invertible
            across, along = stretch.log1p(), (stretch * alpha * reach).log1p()
            log_jacobian = log_jacobian + (points.shape[1] - 1) * across + along
            moved = moved + stretch[..., None] * offset
        return _standard_log_density(moved) + log_jacobian


def _standard_log_density(points: Tensor) -> Tensor:
    return -(points.square() + math.log(2 * math.pi)).sum(dim=-1) / 2
