"""The contract of a representation, and of one that can run the user's network."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

from oodit.core import Array, Batch, Encoding, Kind, LinearHead
from oodit.errors import InputError
from oodit.kinds.abilities import Blame
from oodit.methods.part import Part, option
from oodit.numerics.backbones.base import Outputs


@dataclass(eq=False)
class Representation(Part):
    """Turns inputs into an `Encoding`. An input's encoding never depends on its batch."""

    role = "representation"
    #: Beyond the latent: "logits", "reconstruction", "patches".
    #: A frozen one may turn out to lack them.
    gives: ClassVar[frozenset[str]] = frozenset()
    #: Learns nothing from the training data, so it runs once over `Batch.originals`.
    frozen: ClassVar[bool] = False

    _: KW_ONLY
    column: str | None = option(None, "a table's column of text, vectors or images to read")

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        """`labels` are class numbers from 0. Some numbers may not occur."""

    def encode(self, batch: Batch) -> Encoding:
        raise NotImplementedError

    def reconstruct(self, batch: Batch) -> Array:
        """The decoded inputs, shaped as `batch.values`. Only if it gives "reconstruction"."""
        raise NotImplementedError

    def blame(self, batch: Batch) -> list[Blame] | None:
        """For inputs that a view of it has flagged. None leaves them to the kind's explainer."""
        return None

    def adopt(self, kind: Kind) -> None:
        """Get ready for that data, or raise InputError. Called once, before the rest."""

    def provide(self, needs: frozenset[str]) -> None:
        """A scorer will read these. Called before it encodes anything."""

    def load(self) -> None:
        """Load a network that it only names, or raise InputError. `encode` does so if need be."""

    def warn_of_inputs(self, batch: Batch) -> None:
        """If it is frozen, and ill suited to these first training inputs."""

    def train_briefly(self, steps: int) -> None:
        """If its updates are costly and their number was left open, make at most this many."""

    def distinguish_from(self, others: list["Representation"]) -> None:
        """Take another `spec` if one of `others`, which has another identity, goes by the same."""

    def may_know_training_data(self) -> bool:
        """Whether it was trained elsewhere, quite possibly on the data that it is fitted on."""
        return False

    @property
    def identity(self) -> Hashable:
        """Representations with the same identity are fitted and run once."""
        return self.spec


@dataclass(eq=False)
class ClassifierSource(Representation):
    """A frozen network whose layers can be read."""

    gives = frozenset({"logits"})
    frozen = True

    @property
    def network_name(self) -> str:
        raise NotImplementedError

    def as_network(self) -> Any:
        """What `Detector` takes as `network` to build it again."""
        raise NotImplementedError

    def find_anatomy(self, batch: Batch) -> tuple[LinearHead, list[str]]:
        """Its head, and the layers before its latent, in order. Raises InputError without one."""
        raise NotImplementedError

    @property
    def head_name(self) -> str | None:
        """Of its last linear layer, once `find_anatomy` has run."""
        return None

    def class_names(self) -> list[str] | None:
        """What it calls its outputs, if it says."""
        return None

    def run_layers(self, batch: Batch, layers: Sequence[str]) -> Outputs:
        """In one pass: its head's input and output, and these layers."""
        raise NotImplementedError

    def torch_module(self) -> Any:
        """For a repair. Raises InputError if it is none."""
        raise NotImplementedError

    def arguments(self, batch: Batch) -> dict[Any, Any]:
        """The tensors with which that module is called, by their place or their name."""
        raise NotImplementedError

    def save(self, module: Any, folder: Path) -> None:
        """A copy of that module, with all that it needs to be opened as this one was."""
        raise InputError(
            "Save a torch module yourself, with torch.save(network.state_dict(), path)."
        )


def no_head(title: str, layers: Sequence[str]) -> InputError:
    shown = [*layers[:10], "...", *layers[-20:]] if len(layers) > 30 else layers
    return InputError(
        f"Cannot find the head of {title}: no linear layer makes its output. Its layers are: "
        f"{', '.join(shown) or 'none'}. To read one layer of a torch module instead, pass "
        f'views=[oodit.View(oodit.TorchModule(model, layer="NAME"), "knn")]. To use a file or a '
        "folder as an embedding, pass --backbone."
    )
