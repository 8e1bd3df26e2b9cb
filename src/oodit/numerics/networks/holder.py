"""State for a part that owns a torch module."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from oodit.state import Stateful, fitted


@dataclass(eq=False)
class ModuleHolder(Stateful):
    """Stores `module` as its weights. `build` must depend only on the other fields."""

    module: Any = fitted()

    def build(self) -> nn.Module:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        weights = {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}
        return super().state() | {"module": weights}

    def after_load(self) -> None:
        weights = {name: torch.tensor(array) for name, array in self.module.items()}
        with torch.random.fork_rng(devices=[]):
            self.module = self.build()
        self.module.load_state_dict(weights)
        self.module.to(memory_format=torch.channels_last).eval()
