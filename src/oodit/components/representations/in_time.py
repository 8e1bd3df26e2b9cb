"""What representations that read a row's past have in common."""

from dataclasses import dataclass

from oodit.arrays import Array
from oodit.components.representations.base import Representation
from oodit.data.batch import Batch
from oodit.data.schema import Schema
from oodit.errors import InputError
from oodit.numerics.series.baseline import Baseline
from oodit.numerics.series.past import Past
from oodit.state import fitted


def past_of(batch: Batch) -> Past:
    assert batch.past is not None, "`adopt` has checked"
    return batch.past


@dataclass(eq=False)
class TimeRepresentation(Representation):
    """A row's encoding depends on the rows before it, and never on later ones."""

    baseline: Baseline = fitted()

    def adopt(self, schema: Schema) -> None:
        channels = schema.time_channels()
        if channels is None:
            raise InputError(
                f"{self.name} reads a row's past, so it needs --time COLUMN (time= in Python)."
            )
        self._channels = channels

    def needs_channels(self) -> None:
        if not len(self._channels.places):
            raise InputError(f"{self.name} needs a column of numbers that vary. Use baseline.")

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        self.baseline = Baseline.fit(self._channels, past_of(batch))
