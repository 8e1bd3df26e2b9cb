"""State for a part that owns a torch module."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from oodit.core import Stateful, fitted
from oodit.core.stored import State


@dataclass(eq=False)
class ModuleHolder(Stateful):
    """Stores `module` as its weights. `build` must depend only on the other fields."""

    module: Any = fitted()

    def build(self) -> nn.Module:
        raise NotImplementedError

    def state(self) -> State:
        tensors = named_tensors(self.module)
        weights = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        return super().state() | {"module": weights}

    def after_load(self) -> None:
        weights = self.module
        with torch.random.fork_rng(devices=[]):
            self.module = self.build()
        tensors = named_tensors(self.module)
        shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        if shapes != {name: array.shape for name, array in weights.items()}:
            raise ValueError("a network's weights do not fit its layers")
        with torch.no_grad():
            for name, tensor in tensors.items():
                tensor.copy_(torch.tensor(weights[name]))
        self.module.to(memory_format=torch.channels_last).eval()


def named_tensors(module: nn.Module) -> dict[str, Tensor]:
    """By their place among oodit's layers. A layer that wraps another library's modules writes
    `stored_tensors`, because that library may rename its own in any release."""
    if (stored_tensors := getattr(module, "stored_tensors", None)) is not None:
        return dict(stored_tensors())
    found: dict[str, Tensor] = dict(module.named_parameters(recurse=False))
    found |= dict(module.named_buffers(recurse=False))
    for place, child in module.named_children():
        found |= {f"{place}.{name}": tensor for name, tensor in named_tensors(child).items()}
    return found
