"""The user's own classifier, which runs once for all the views of its layers."""

import copy
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oodit.core import Batch, Encoding, Kind, LinearHead, Stateful, fitted
from oodit.errors import InputError, suggest
from oodit.methods.part import option
from oodit.methods.representations.base import ClassifierSource, Representation
from oodit.methods.representations.pretrained import Pretrained
from oodit.methods.spec import parse_part
from oodit.numerics.backbones.base import Outputs, layer_key

#: One logit stands for two classes: this turns it into one for each.
_EITHER_SIDE = np.array([[-0.5, 0.5]], np.float32)


@dataclass(eq=False)
class UserNetwork(Stateful):
    source: ClassifierSource
    #: Those before the last hidden one, in the order in which they run.
    layers: list[str]
    head: LinearHead
    #: Whether it has one logit for two classes.
    is_binary: bool
    #: The layers that some view reads.
    read: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, given: Any, kind: Kind, batch: Batch) -> "UserNetwork":
        """From the argument `network`, and some training inputs."""
        source = _source(given)
        source.adopt(kind)
        head, layers = source.find_anatomy(batch)
        is_binary = len(head.bias) == 1
        if is_binary:
            head = LinearHead(head.weights @ _EITHER_SIDE, head.bias @ _EITHER_SIDE)
        return cls(source, layers, head, is_binary)

    def spread_layers(self, count: int) -> list[str]:
        """Up to this many, evenly spaced between the input and the last hidden layer."""
        places = np.linspace(-1, len(self.layers), min(count, len(self.layers)) + 2)[1:-1]
        return [self.layers[round(place)] for place in places]

    def encoding_in(self, found: Outputs, layer: str | None) -> Encoding:
        if layer is not None:
            return Encoding(found[layer_key(layer)])
        logits = found["logits"] @ _EITHER_SIDE if self.is_binary else found["logits"]
        return Encoding(found["latent"], logits, truncated=found.get("truncated"), head=self.head)


def _source(given: Any) -> ClassifierSource:
    if isinstance(given, str | os.PathLike):
        name = os.fspath(given)
        is_spec = name.startswith("pretrained(")
        source = Pretrained(**parse_part(name)[1]) if is_spec else Pretrained(name)
        source.as_classifier = True
        return source
    if isinstance(given, ClassifierSource):
        return copy.copy(given)
    if not hasattr(given, "named_modules"):
        raise InputError(
            "network takes a torch module, anything with predict_proba, a Hugging Face "
            f"classifier's name or folder, or an .onnx file, not {type(given).__name__}."
        )
    from oodit.methods.representations.torch_module import TorchModule

    return TorchModule(given)


@dataclass(eq=False)
class NetworkLayer(Representation):
    """A layer of the classifier that you pass as `network`.

    Without `layer`, it is the input of the network's last linear layer, and gives its logits.
    """

    name = "network"
    gives = frozenset({"logits"})
    frozen = True

    layer: str | None = option(None, "an earlier layer's name; auto: the last hidden layer")

    network: UserNetwork = fitted()

    def __post_init__(self) -> None:
        if isinstance(self.layer, int | float):  # the layers of a Sequential are named 0, 1, ...
            self.layer = str(self.layer)
        super().__post_init__()

    def use(self, network: UserNetwork | None) -> None:
        if network is None or self.column is not None:
            raise InputError(
                f"{self.spec} reads whole inputs through your classifier. Pass that with --network "
                "(network= in Python)."
            )
        if self.layer is not None and self.layer not in network.layers:
            raise InputError(
                f"The network has no layer {self.layer!r} that ends a stage. "
                f"{suggest(self.layer, network.layers)}"
            )
        if self.layer is not None and self.layer not in network.read:
            network.read.append(self.layer)
        self.network = network

    def load(self) -> None:
        self.network.source.load()

    def warn_of_inputs(self, batch: Batch) -> None:
        if self.layer is None:
            self.network.source.warn_of_inputs(batch)

    def may_know_training_data(self) -> bool:
        return True

    def encode(self, batch: Batch) -> Encoding:
        network = self.network
        found = batch.shared(network, lambda: network.source.run_layers(batch, network.read))
        return network.encoding_in(found, self.layer)
