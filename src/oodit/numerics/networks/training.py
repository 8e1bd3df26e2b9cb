"""The loop that trains oodit's own networks, and the one that runs them."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from oodit.core import Array, runtime
from oodit.errors import InputError
from oodit.numerics.networks.layers import image_layout


@dataclass(frozen=True)
class Plan:
    """How long and how fast to train.

    Without `epochs`, training lasts `usual_epochs` but stays within `step_range`: what a network
    learns depends on its updates, and ten epochs of 300 inputs are only 30 of them.
    """

    epochs: int | None = None
    usual_epochs: int = 5
    step_range: tuple[int, int] = (400, 2500)
    batch_size: int = 128
    learning_rate: float = 3e-3
    one_cycle: bool = True
    weight_decay: float = 0.0
    longest_gradient: float | None = None

    def steps(self, inputs: int) -> int:
        per_epoch = math.ceil(inputs / self.batch_size)
        if self.epochs is not None:
            return self.epochs * per_epoch
        fewest, most = self.step_range
        return min(max(self.usual_epochs * per_epoch, fewest), most)

    def rate(self, done: float) -> float:
        """The learning rate when the share `done` of the steps is behind."""
        if not self.one_cycle:
            return self.learning_rate
        warm_up = 0.2
        if done < warm_up:
            return self.learning_rate * (0.04 + 0.96 * done / warm_up)
        return self.learning_rate * (1 + math.cos(math.pi * (done - warm_up) / (1 - warm_up))) / 2


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for a block, then give the caller's random state back."""
    device = runtime.torch_device()
    accelerators = [] if device.type == "cpu" else [device]
    kind = device.type if accelerators else "cuda"
    with torch.random.fork_rng(devices=accelerators, device_type=kind):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):  # otherwise it would seed the current one
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield


def as_tensor(array: Array, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.array(array, np.float32 if array.dtype.kind == "f" else np.int64))
    layout = image_layout(device) if tensor.ndim == 4 else torch.contiguous_format
    return tensor.to(device, memory_format=layout)


def train(
    module: nn.Module,
    loss: Callable[..., Tensor],
    arrays: Sequence[Array],
    plan: Plan,
    description: str,
) -> None:
    """Minimise `loss(*one minibatch of each array)` with Adam. Call it inside `seeded`."""
    inputs = len(arrays[0])
    with runtime.torch_session() as device:
        module.to(device, memory_format=image_layout(device)).train()  # type: ignore[call-overload]
        losses = (
            loss(*(as_tensor(array[rows], device) for array in arrays))
            for rows in minibatches(inputs, plan.batch_size)
        )
        descend(module, losses, plan.steps(inputs), plan, description)
    module.eval()
    if not all(weights.isfinite().all() for weights in module.parameters()):
        raise InputError(f"{description} diverged. Lower its learning_rate option.")


def descend(
    module: nn.Module, losses: Iterator[Tensor], steps: int, plan: Plan, description: str
) -> None:
    """One step for each loss, which `losses` must compute only when it is asked for."""
    is_fused = runtime.torch_device().type != "mps"
    weights = [each for each in module.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(weights, weight_decay=plan.weight_decay, fused=is_fused)
    with runtime.progress(description, steps) as advance, torch.enable_grad():
        for step, loss in enumerate(itertools.islice(losses, steps)):
            optimiser.param_groups[0]["lr"] = plan.rate(step / steps)
            optimiser.zero_grad()
            loss.backward()
            if plan.longest_gradient is not None:
                nn.utils.clip_grad_norm_(weights, plan.longest_gradient)
            optimiser.step()
            if step % 100 == 99:
                _forget_tiny_moments(optimiser)
            advance(1)
    module.zero_grad()


def _forget_tiny_moments(optimiser: torch.optim.Optimizer) -> None:
    """A dead unit's moments decay into denormal numbers, which slow every later update."""
    for state in optimiser.state.values():
        for moment in (state["exp_avg"], state["exp_avg_sq"]):
            moment.masked_fill_(moment.abs() < 1e-30, 0)


def minibatches(inputs: int, size: int) -> Iterator[Array]:
    while True:
        # Batch normalisation cannot learn from a batch of one.
        order = torch.randperm(max(inputs, 2)) % inputs
        yield from (rows.numpy() for rows in order.split(size) if len(rows) > 1)


def infer(
    module: nn.Module,
    compute: Callable[[Tensor], dict[str, Tensor]],
    values: Array,
    size: int = 256,
) -> dict[str, Array]:
    """Run `compute`, which uses `module`, over `values` in batches and join each output."""
    with runtime.torch_session() as device, torch.no_grad():
        module.to(device)
        outputs: dict[str, Array] = {}
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            for name, tensor in compute(as_tensor(values[rows], device)).items():
                piece = tensor.cpu().numpy()
                if name not in outputs:
                    outputs[name] = np.empty((len(values), *piece.shape[1:]), piece.dtype)
                outputs[name][rows] = piece
    return outputs
