"""Finding a torch classifier's head and layers, by watching it run."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from oodit.numerics.backbones.base import layer_key
from oodit.numerics.pooling import coarsely_pooled, mean_pooled

_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
#: They change no information, but a flat feature map could no longer be pooled.
_RESHAPING = (nn.Flatten, nn.Unflatten)


class Call(NamedTuple):
    name: str
    input: Tensor | None
    output: Tensor | None


def first_tensor(value: Any) -> Tensor | None:
    if isinstance(value, Mapping):
        value = value.get("logits", next(iter(value.values()), None))
    elif isinstance(value, tuple | list):
        value = value[0] if value else None
    return value if isinstance(value, Tensor) and not value.is_nested else None


@contextmanager
def watching(
    module: nn.Module, names: Sequence[str], see: Callable[[Call], None]
) -> Iterator[None]:
    """`see` must copy what it keeps, since the next layer may work in place."""
    watcher = threading.get_ident()

    def hook_for(name: str) -> Callable[[nn.Module, Any, Any], None]:
        def hook(layer: nn.Module, inputs: Any, output: Any) -> None:
            # Its owner may be running it in another thread.
            if torch.compiler.is_compiling() or threading.get_ident() == watcher:
                see(Call(name, first_tensor(inputs), first_tensor(output)))

        return hook

    with ExitStack() as hooks:
        for name in names:
            hooks.callback(module.get_submodule(name).register_forward_hook(hook_for(name)).remove)
        yield


def find_head(module: nn.Module, run: Callable[[], Any]) -> str | None:
    """The name of the linear layer whose output, or its softmax, is the module's."""
    linear = [name for name, part in module.named_modules() if _is_linear(part)]
    made: list[tuple[str, Tensor]] = []

    def see(call: Call) -> None:
        is_convolution = isinstance(module.get_submodule(call.name), _CONVOLUTIONS)
        if call.output is not None and (call.output.ndim == 2 or is_convolution):
            made.append((call.name, mean_pooled(call.output.float(), True).clone()))

    with watching(module, linear, see):
        output = first_tensor(run())
    if output is None:
        return None
    given = output.float().reshape(len(output), -1)
    return next((name for name, logits in reversed(made) if _leads_to(logits, given)), None)


def _is_linear(part: nn.Module) -> bool:
    is_pointwise = isinstance(part, _CONVOLUTIONS) and set(part.kernel_size) == {1}
    return isinstance(part, nn.Linear) or is_pointwise


def _leads_to(logits: Tensor, output: Tensor) -> bool:
    if logits.shape != output.shape or not output.any():
        return False
    temperature = logits.norm() / output.norm()
    endings = [logits / temperature.clamp(min=1e-30), logits.sigmoid()]
    if logits.shape[1] > 1:
        endings += [logits.softmax(dim=1), logits.log_softmax(dim=1)]
    return any(torch.allclose(ending, output, rtol=2e-2, atol=1e-3) for ending in endings)


def find_layers(module: nn.Module, run: Callable[[], Any], head: str, inputs: int) -> list[str]:
    """Where each stage before the last hidden one ends, in the order in which they run.

    A stage is a layer that has a matrix of weights, or one of several like blocks, together with
    the activations and poolings that follow it. `run` feeds the module that many `inputs`.
    """
    calls: list[tuple[str, bool]] = []

    def see(call: Call) -> None:
        output = call.output
        is_features = output is not None and output.ndim > 1 and output.is_floating_point()
        calls.append((call.name, is_features and output is not None and len(output) == inputs))

    with watching(module, list(dict.fromkeys([*_units(module, ""), head])), see):
        run()
    times_run = Counter(name for name, _ in calls)
    stages: list[list[str]] = []
    for name, is_usable in calls[: [name for name, _ in calls].index(head)]:
        part = module.get_submodule(name)
        # The embeddings of words, positions and types are summed, and so are one stage.
        is_embedding = isinstance(part, nn.Embedding)
        if any(weights.ndim > 1 for weights in part.parameters()) and not (is_embedding and stages):
            stages.append([])
        if stages and is_usable and times_run[name] == 1 and not isinstance(part, _RESHAPING):
            stages[-1].append(name)
    return [names[-1] for names in stages[:-1] if names]


def _units(module: nn.Module, prefix: str) -> Iterator[str]:
    """Like blocks are not opened, since what is inside one is only a branch beside its input."""
    siblings = Counter(type(child) for child in module.children())
    for name, child in module.named_children():
        is_block = isinstance(module, _CONTAINERS) and siblings[type(child)] > 1
        is_leaf = next(child.children(), None) is None or isinstance(child, nn.MultiheadAttention)
        if is_leaf or (is_block and not isinstance(child, _CONTAINERS)):
            yield prefix + name
        else:
            yield from _units(child, f"{prefix}{name}.")


def has_channels_first(module: nn.Module) -> bool:
    """Whether its features of three axes come from 1-D convolutions, rather than being tokens."""
    parts = list(module.modules())
    has_tokens = any(isinstance(part, nn.LayerNorm | nn.RNNBase) for part in parts)
    return any(isinstance(part, nn.Conv1d) for part in parts) and not has_tokens


@contextmanager
def reading_layers(
    module: nn.Module, layers: Sequence[str], head: str | None = None, mask: Tensor | None = None
) -> Iterator[dict[str, Tensor]]:
    """Yields what a run within the block fills in: `Outputs`, as tensors.

    `mask` is (inputs, tokens), with 0 for padding.
    """
    found: dict[str, Tensor] = {}
    channels_first = bool(layers) and has_channels_first(module)

    def see(call: Call) -> None:
        assert call.output is not None
        if call.name != head:
            pooled = coarsely_pooled(call.output.float(), channels_first, mask)
            found[layer_key(call.name)] = pooled.clone()
        elif call.input is not None:
            found["latent"] = mean_pooled(call.input.float(), True).clone()
            found["logits"] = mean_pooled(call.output.float(), True).clone()

    with watching(module, [*layers, *([] if head is None else [head])], see):
        yield found
