"""What to warn of once a whole source has been scored."""

from dataclasses import dataclass, field

import numpy as np

from oodit.arrays import Array
from oodit.data.batch import Batch
from oodit.errors import warn
from oodit.pipeline.digests import batch_digests


@dataclass
class ScoringWarnings:
    """Gathered a chunk at a time. Those of several shards of one source add up."""

    #: Sorted.
    training_digests: Array
    met: set[int] = field(default_factory=set)
    truncated: int = 0

    def note(self, batch: Batch, truncated: Array) -> None:
        self.truncated += int(truncated.sum())
        if len(batch) and len(self.training_digests):
            digests = batch_digests(batch)
            places = np.searchsorted(self.training_digests, digests) % len(self.training_digests)
            self.met.update(places[self.training_digests[places] == digests].tolist())

    def absorb(self, other: "ScoringWarnings") -> None:
        self.met |= other.met
        self.truncated += other.truncated

    def warn(self, title: str) -> None:
        if 2 * len(self.met) > len(self.training_digests):
            warn(
                f"{title} holds most of the training inputs. The model has seen those, so their "
                "scores are too low and their p-values too kind. Use held-out data, or look for "
                "faults in this data with oodit scan."
            )
        if self.truncated:
            warn(
                f"{title}: {self.truncated:,} long texts were truncated, and judged by their start."
            )
