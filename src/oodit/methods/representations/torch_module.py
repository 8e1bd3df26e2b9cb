"""`oodit.TorchModule`."""

import hashlib
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from oodit.core import Batch, Encoding, Kind, LinearHead, runtime
from oodit.errors import InputError, suggest
from oodit.kinds import KINDS
from oodit.kinds.abilities import Networks
from oodit.methods.representations.base import ClassifierSource, Representation, no_head
from oodit.methods.spec import format_part
from oodit.numerics.backbones import anatomy
from oodit.numerics.backbones.base import Outputs, joined
from oodit.numerics.networks.remembering import evaluating
from oodit.numerics.pooling import mean_pooled

# A module's mode and hooks are shared by all its callers, so one borrows it at a time.
_BORROWING = threading.RLock()
_TRIALS = 3


@dataclass(eq=False, init=False, repr=False)
class TorchModule(ClassifierSource):
    """One layer of your own network, as a representation.

    `layer` is a name from `model.named_modules()`; without it the model's output is used. Feature
    maps and sequences are averaged. The model's output serves as logits if it has one value for
    each class. The model runs in eval mode, where it is, and is left as it was found.

    Arrays and tensors reach it as they are, except that images of bytes become floats from 0 to 1,
    channels first. `transform` turns one PIL image or one string into the model's input instead.
    """

    name = "module"

    layer: str | None
    batch_size: int
    class_name: str
    #: `module`, or `module2` for the second of two that would otherwise go by one name.
    title: str
    has_transform: bool
    kind: str | None
    fingerprint: str | None
    #: If it is the user's network: the name of its last linear layer, and the shape of one input.
    head: str | None = None
    input_shape: list[int] | None = None

    def __init__(
        self,
        model: nn.Module,
        layer: str | None = None,
        *,
        transform: Callable[[Any], Any] | None = None,
        batch_size: int = 64,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"TorchModule takes a torch.nn.Module, not {type(model).__name__}.")
        names = [name for name, _ in model.named_modules(remove_duplicate=False) if name]
        if layer and layer not in names:
            raise InputError(f"The model has no layer {layer!r}. {suggest(str(layer), names)}")
        if not isinstance(batch_size, int) or batch_size < 1:
            raise InputError(
                f"batch_size must be a whole number of at least 1, not {batch_size!r}."
            )
        self.model = model
        self.layer = layer
        self.transform = transform
        self.batch_size = batch_size
        self.class_name = type(model).__name__
        self.has_transform = transform is not None
        self.kind = self.fingerprint = None
        self.title = self.name

    def __repr__(self) -> str:
        return f"TorchModule({self.class_name}, layer={self.layer!r})"

    @property
    def spec(self) -> str:
        return format_part(self.title, {"layer": self.layer} if self.layer else {})

    @property
    def identity(self) -> Hashable:
        return self.layer, self.fingerprint, id(self.model), id(self.transform)

    def as_given(self) -> Self:
        return self

    @property
    def network_name(self) -> str:
        return self.class_name

    def as_network(self) -> Any:
        return self if self.has_transform else self.model

    def adopt(self, kind: Kind) -> None:
        Networks.of(kind).check_transform(self.transform)
        self.kind = kind.name
        self.fingerprint = _fingerprint(self.model)

    def distinguish_from(self, others: list[Representation]) -> None:
        alike = sum(
            isinstance(other, TorchModule) and other.layer == self.layer for other in others
        )
        self.title = f"{self.name}{alike + 1}" if alike else self.name

    def may_know_training_data(self) -> bool:
        return any(True for _ in self.model.parameters())

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        restored = cls.__new__(cls)
        vars(restored).update(state)
        return restored

    def attach(self, own: Sequence[Any]) -> None:
        offered = [TorchModule(item) if isinstance(item, nn.Module) else item for item in own]
        offered = [item for item in offered if isinstance(item, TorchModule)]
        same = [item for item in offered if _fingerprint(item.model) == self.fingerprint]
        match = next((item for item in same if item.has_transform == self.has_transform), None)
        if offered and not same:
            raise InputError(
                f"The module passed to load has other weights than the {self.class_name} that the "
                "detector was fitted with. Load that checkpoint, or fit again."
            )
        if match is None:
            what = "oodit.TorchModule(model, transform=...)" if self.has_transform else "model"
            raise InputError(
                f"The detector reads your own {self.class_name}, which its file does not hold. "
                f"Pass it again, in Python: oodit.load(path, {what})."
            )
        self.model, self.transform = match.model, match.transform

    def encode(self, batch: Batch) -> Encoding:
        layer = self.layer or ""
        linear = [name for name, part in self.model.named_modules() if isinstance(part, nn.Linear)]
        channels_first = anatomy.has_channels_first(self.model)
        seen: dict[str, Tensor] = {}

        def see_layer(call: anatomy.Call) -> None:
            seen["latent"] = mean_pooled(_required(call.output).float(), channels_first).clone()

        def see_last_linear(call: anatomy.Call) -> None:
            if call.input is not None:
                seen["read"] = call.input.float().clone()

        pieces: list[Encoding] = []
        with (
            self.borrowed(),
            anatomy.watching(self.model, [layer], see_layer),
            anatomy.watching(self.model, linear[-1:], see_last_linear),
        ):
            for inputs in self._batches(batch):
                seen.clear()
                output = _required(anatomy.first_tensor(self._forward(inputs)))
                if "latent" not in seen:
                    raise InputError(f"The layer {self.layer!r} is not run by the model's forward.")
                logits = output.float().cpu().numpy().copy() if output.ndim == 2 else None
                head = None if pieces or "read" not in seen else self._head_on(linear[-1], **seen)
                pieces.append(Encoding(seen["latent"].cpu().numpy(), logits, head=head))
        return Encoding.join(pieces)

    def _head_on(self, name: str, latent: Tensor, read: Tensor) -> LinearHead | None:
        """That layer, if what it `read` was the latent."""
        for rectified, features in ((False, latent), (True, latent.relu())):
            if features.shape == read.shape and torch.allclose(features, read, atol=1e-5):
                return LinearHead.of_layer(self.model.get_submodule(name), rectified)
        return None

    def find_anatomy(self, batch: Batch) -> tuple[LinearHead, list[str]]:
        inputs = next(self._batches(batch.take(np.arange(_TRIALS) % len(batch))))
        self.input_shape = list(inputs.shape[1:]) if inputs.is_floating_point() else None
        run = partial(self._forward, inputs)
        with self.borrowed():
            is_compiled = isinstance(self.model, torch.jit.ScriptModule)  # it takes no hooks
            self.head = None if is_compiled else anatomy.find_head(self.model, run)
            if self.head is None:
                raise no_head(self.class_name, [name for name, _ in self.model.named_modules()][1:])
            layers = anatomy.find_layers(self.model, run, self.head, len(inputs))
        return LinearHead.of_layer(self.model.get_submodule(self.head)), layers

    @property
    def head_name(self) -> str | None:
        return self.head

    def class_names(self) -> list[str] | None:
        names = getattr(getattr(self.model, "config", None), "id2label", None)
        return [str(names[number]) for number in sorted(names)] if isinstance(names, dict) else None

    def run_layers(self, batch: Batch, layers: Sequence[str]) -> Outputs:
        pieces = []
        with self.borrowed(), anatomy.reading_layers(self.model, layers, self.head) as found:
            for inputs in self._batches(batch):
                self._forward(inputs)
                pieces.append({name: tensor.cpu().numpy() for name, tensor in found.items()})
        return joined(pieces)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        with _BORROWING, runtime.torch_session(), torch.no_grad(), evaluating(self.model):
            yield

    def torch_module(self) -> nn.Module:
        return self.model

    def arguments(self, batch: Batch) -> dict[Any, Tensor]:
        return {0: self._inputs(batch.own_originals).cpu()}

    def _forward(self, inputs: Tensor) -> Any:
        try:
            return self.model(inputs)
        except (RuntimeError, IndexError) as error:
            raise InputError(
                f"{self.class_name} failed on inputs of the shape {tuple(inputs.shape)}: {error}"
            ) from error

    def _batches(self, batch: Batch) -> Iterator[Tensor]:
        for start in range(0, len(batch), self.batch_size):
            yield self._inputs(batch.own_originals[start : start + self.batch_size])

    def _inputs(self, originals: Any) -> Tensor:
        given = Networks.of_type(KINDS[str(self.kind)]).module_inputs(originals, self.transform)
        if isinstance(given, list):
            inputs = torch.stack([torch.as_tensor(item) for item in given])
        else:
            inputs = torch.tensor(given)
        tensors = itertools.chain(self.model.parameters(), self.model.buffers())
        like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))
        indices = not inputs.is_floating_point() and any(
            isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in self.model.modules()
        )
        return inputs.to(like.device, torch.int64 if indices else like.dtype)


def _required(output: Tensor | None) -> Tensor:
    if output is None:
        raise InputError(
            "Expected a tensor from the model or its layer, or a tuple or dict of them."
        )
    return output


def _fingerprint(model: nn.Module) -> str:
    digest, weights = hashlib.sha256(), model.state_dict()
    if not weights:  # then only its name can tell it from another
        digest.update(type(model).__name__.encode())
    for tensor in weights.values():
        if isinstance(tensor, Tensor):
            digest.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
