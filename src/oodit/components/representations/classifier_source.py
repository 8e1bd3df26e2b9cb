"""What `UserNetwork` needs of the representation that runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oodit.components.representations.base import Representation
from oodit.data.batch import Batch, GraphBatch
from oodit.errors import InputError
from oodit.numerics.backbones.base import Outputs
from oodit.numerics.graphs.builder import Value
from oodit.numerics.linear_head import LinearHead


@dataclass(eq=False)
class ClassifierSource(Representation):
    """A frozen network whose layers can be read."""

    gives = frozenset({"logits"})
    frozen = True

    @property
    def network_name(self) -> str:
        raise NotImplementedError

    def as_network(self) -> Any:
        raise NotImplementedError

    def find_layers(self, batch: Batch) -> list[str]:
        """Find its head, or raise InputError. Returns the layers before its latent, in order."""
        raise NotImplementedError

    def linear_head(self) -> LinearHead | None:
        raise NotImplementedError

    def class_names(self) -> list[str] | None:
        """What it calls its outputs, if it says."""
        return None

    def run_layers(self, batch: Batch, layers: Sequence[str]) -> Outputs:
        """In one pass: its head's input and output, and these layers."""
        raise NotImplementedError

    def run_layers_graph(self, batch: GraphBatch, layers: Sequence[str]) -> dict[str, Value]:
        raise NotImplementedError


def no_head(title: str, layers: Sequence[str]) -> InputError:
    shown = [*layers[:10], "...", *layers[-20:]] if len(layers) > 30 else layers
    return InputError(
        f"Cannot find the head of {title}: no linear layer makes its output. Its layers are: "
        f"{', '.join(shown) or 'none'}. To read one layer of a torch module instead, pass "
        f'views=[oodit.View(oodit.TorchModule(model, layer="NAME"), "knn")]. To use a file or a '
        "folder as an embedding, pass --backbone."
    )
