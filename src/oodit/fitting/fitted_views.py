"""Views that were fitted on some rows of a training set."""

from collections.abc import Sequence
from typing import NamedTuple

from oodit.core import Array, Encoding, pick
from oodit.fitting.training_set import TrainingSet
from oodit.methods.scorers.neighbours import reference_rows
from oodit.methods.view import ViewParts
from oodit.model.ensemble import ViewEnsemble


class FittedViews(NamedTuple):
    training: TrainingSet
    views: Sequence[ViewParts]
    #: What the ensemble learnt from, with the labels and encodings of those rows.
    rows: Array
    labels: Array | None
    ensemble: ViewEnsemble
    encodings: dict[str, Encoding]

    @classmethod
    def fit(cls, training: TrainingSet, views: Sequence[ViewParts], rows: Array) -> "FittedViews":
        batch = training.batch if len(rows) == len(training.batch) else training.batch.take(rows)
        labels = pick(training.labels, rows)
        ensemble, encodings = ViewEnsemble.fit(views, training.kind, batch, labels, training.seed)
        return cls(training, views, rows, labels, ensemble, encodings)

    def encode(self, rows: Array) -> dict[str, Encoding]:
        return self.ensemble.encode(self.training.batch.take(rows))

    def reference(self) -> Array | None:
        """The rows that the ensemble's search keeps, if it has one."""
        if self.ensemble.search is None:
            return None
        most = self.ensemble.search[1].max_reference
        return self.rows[reference_rows(len(self.rows), self.labels, most, self.training.seed)]
