"""What to warn of once a whole source has been scored."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch
from oodit.errors import warn
from oodit.model.digests import batch_digests


@dataclass(frozen=True)
class Remarks:
    """Those of chunks add up."""

    #: The digests of training inputs that were met again, and the number of texts cut short.
    met: frozenset[int] = frozenset()
    truncated: int = 0

    @classmethod
    def of(cls, batch: Batch, truncated: Array, training_digests: Array) -> "Remarks":
        """`training_digests` are sorted."""
        met = training_digests[:0]
        if len(batch) and len(training_digests):
            digests = batch_digests(batch)
            places = np.searchsorted(training_digests, digests) % len(training_digests)
            met = digests[training_digests[places] == digests]
        return cls(frozenset(met.tolist()), int(truncated.sum()))

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks(self.met | other.met, self.truncated + other.truncated)

    def are_of_training(self, training_digests: Array) -> bool:
        return 2 * len(self.met) > len(training_digests)

    def warn(self, title: str, training_digests: Array) -> None:
        if self.are_of_training(training_digests):
            warn(
                f"{title} holds most of the training inputs. The model has seen those, so their "
                "scores are too low and their p-values too kind. Use held-out data, or look for "
                "faults in this data with oodit scan."
            )
        if self.truncated:
            warn(
                f"{title}: {self.truncated:,} long texts were truncated, and judged by their start."
            )
