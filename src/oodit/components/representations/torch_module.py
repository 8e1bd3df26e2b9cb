"""`oodit.TorchModule`."""

import hashlib
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from oodit import runtime
from oodit.components.representations.base import Representation
from oodit.components.spec import format_part
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.kinds import KINDS
from oodit.data.schema import Schema
from oodit.errors import InputError, suggest
from oodit.numerics.pooling import mean_pooled

# A module's mode and hooks are shared by all its callers, so one borrows it at a time.
_BORROWING = threading.RLock()


@dataclass(eq=False, init=False, repr=False)
class TorchModule(Representation):
    """One layer of your own network, as a representation.

    `layer` is a name from `model.named_modules()`; without it the model's output is used. Feature
    maps and sequences are averaged. The model's output serves as logits if it has one value for
    each class. The model runs in eval mode, where it is, and is left as it was found.

    Arrays and tensors reach it as they are, except that images of bytes become floats from 0 to 1,
    channels first. `transform` turns one PIL image or one string into the model's input instead.
    """

    name = "module"
    gives = frozenset({"logits"})
    frozen = True

    layer: str | None
    batch_size: int
    class_name: str
    #: `module`, or `module2` for the second of two that would otherwise go by one name.
    title: str
    has_transform: bool
    kind: str | None
    fingerprint: str | None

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

    def adopt(self, schema: Schema) -> None:
        schema.check_transform(self.transform)
        self.kind = schema.kind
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
        pieces = []
        with self._borrowed() as captured, runtime.torch_session(), torch.no_grad():
            for start in range(0, len(batch), self.batch_size):
                inputs = self._inputs(batch.own_originals[start : start + self.batch_size])
                captured.clear()
                try:
                    output = _first_tensor(self.model(inputs))
                except (RuntimeError, IndexError) as error:
                    raise InputError(
                        f"{self.class_name} failed on inputs of the shape "
                        f"{tuple(inputs.shape)}: {error}"
                    ) from error
                if not captured:
                    raise InputError(f"The layer {self.layer!r} is not run by the model's forward.")
                logits = output.float().cpu().numpy().copy() if output.ndim == 2 else None
                pieces.append(Encoding(captured[-1].cpu().numpy(), logits))
        return Encoding.join(pieces)

    @contextmanager
    def _borrowed(self) -> Iterator[list[Tensor]]:
        captured: list[Tensor] = []
        borrower = threading.get_ident()

        def capture(layer: nn.Module, inputs: Any, output: Any) -> None:
            if threading.get_ident() == borrower:  # its owner may be running it too
                captured.append(self._pooled(_first_tensor(output)))

        with _BORROWING:
            modes = [(part, part.training) for part in self.model.modules()]
            hook = self.model.get_submodule(self.layer or "").register_forward_hook(capture)
            try:
                self.model.eval()
                yield captured
            finally:
                hook.remove()
                for part, training in modes:
                    part.training = training

    def _pooled(self, features: Tensor) -> Tensor:
        """A copy, since the next layer may work in place."""
        parts = list(self.model.modules())
        convolved = any(isinstance(part, nn.Conv1d) for part in parts)
        has_tokens = any(isinstance(part, nn.LayerNorm | nn.RNNBase) for part in parts)
        return mean_pooled(features.float(), channels_first=convolved and not has_tokens).clone()

    def _inputs(self, originals: Any) -> Tensor:
        given = KINDS[str(self.kind)].module_inputs(originals, self.transform)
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


def _first_tensor(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output.get("logits", next(iter(output.values())))
    elif isinstance(output, tuple | list):
        output = output[0]
    if not isinstance(output, Tensor):
        raise InputError(
            f"Expected a tensor from the model or its layer, not {type(output).__name__}."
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
