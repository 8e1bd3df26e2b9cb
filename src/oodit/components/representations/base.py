"""The contract of a representation."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.part import Part
from oodit.data.batch import Batch, GraphBatch
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.data.schema import Blame, Schema
from oodit.numerics.geometry.scaling import Scaling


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

    def encode_graph(self, batch: GraphBatch) -> GraphEncoding:
        """`encode` as ONNX operations. Only if it is `exportable`."""
        raise NotImplementedError

    def reconstruct(self, batch: Batch) -> Array:
        """The decoded inputs, shaped as `batch.values`. Only if it gives "reconstruction"."""
        raise NotImplementedError

    def blame(self, batch: Batch) -> list[Blame] | None:
        """For inputs that a view of it has flagged. None leaves them to the kind's explainer."""
        return None

    def adopt(self, schema: Schema) -> None:
        """Get ready for that data, or raise InputError. Called once, before the rest."""

    def provide(self, needs: frozenset[str]) -> None:
        """A scorer will read these. Called before it encodes anything."""

    def load(self) -> None:
        """Load a network that it only names, or raise InputError. `encode` does so if need be."""

    def warn_of_inputs(self, batch: Batch) -> None:
        """If it is frozen, and ill suited to these first training inputs."""

    def train_briefly(self, steps: int) -> None:
        """If its updates are costly and their number was left open, make at most this many."""

    def scaling(self) -> Scaling | None:
        """Of the training values, if it standardises them."""
        return None

    def distinguish_from(self, others: list["Representation"]) -> None:
        """Take another `spec` if one of `others`, which has another identity, goes by the same."""

    def may_know_training_data(self) -> bool:
        """Whether it was trained elsewhere, quite possibly on the data that it is fitted on."""
        return False

    @property
    def identity(self) -> Hashable:
        """Representations with the same identity are fitted and run once."""
        return self.spec
