"""Several views, fitted on the same inputs."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from oodit.core import Array, Batch, Encoding, Features, Kind, Stateful
from oodit.methods.part import Part
from oodit.methods.representations.base import Representation
from oodit.methods.representations.columns import Relations
from oodit.methods.scorers.base import Scorer, required
from oodit.methods.scorers.neighbours import NeighbourScorer
from oodit.methods.view import View, ViewParts
from oodit.numerics.formulas import looked_up
from oodit.numerics.geometry.scaling import LARGEST
from oodit.numerics.relations.model import RelationModel

_LARGEST_SCORE = 1e35


@dataclass(eq=False)
class FittedView(Stateful):
    name: str
    #: The spec of its representation.
    key: str
    scorer: Scorer

    @classmethod
    def fit(
        cls, view: ViewParts, known: dict[str, Encoding], labels: Array | None, seed: int
    ) -> Self:
        key, scorer = view.representation.spec, copy.deepcopy(view.scorer)
        scorer.fit(known[key], labels, seed)
        return cls(view.name, key, scorer)


@dataclass(eq=False)
class ViewEnsemble(Stateful):
    features: Features | None
    representations: dict[str, Representation]
    views: list[FittedView]

    @classmethod
    def fit(
        cls,
        views: Sequence[ViewParts],
        kind: Kind,
        batch: Batch,
        labels: Array | None,
        seed: int,
    ) -> tuple["ViewEnsemble", dict[str, Encoding]]:
        """Fits copies of the parts. Also returns the training inputs' encodings."""
        ensemble = cls(kind.fit_features(batch.values), {}, [])
        batch = ensemble.featurised(batch)
        encodings = {}
        for view in views:
            representation = view.representation
            key = representation.spec
            if key not in encodings:
                if not representation.frozen:
                    representation = copy.deepcopy(representation)
                    representation.fit(batch.of_field(representation.column), labels, seed)
                ensemble.representations[key] = representation
                encodings[key] = _encode(key, representation, batch)
            ensemble.views.append(FittedView.fit(view, encodings, labels, seed))
        return ensemble, encodings

    def parts(self) -> list[Part]:
        return [*self.representations.values(), *(view.scorer for view in self.views)]

    def as_given(self) -> list[str | View]:
        """What `Detector` takes to build these views again."""
        views: list[str | View] = []
        for view in self.views:
            sides = self.representations[view.key].as_given(), view.scorer.as_given()
            views.append(view.name if all(isinstance(s, str) for s in sides) else View(*sides))
        return views

    def featurised(self, batch: Batch) -> Batch:
        if self.features is None:
            return batch
        return replace(batch, values=self.features.apply(batch.values), unfeaturised=batch.values)

    def encode(self, batch: Batch) -> dict[str, Encoding]:
        batch = self.featurised(batch)
        return {key: _encode(key, part, batch) for key, part in self.representations.items()}

    @cached_property
    def search(self) -> tuple[str, NeighbourScorer] | None:
        """The first view that searches for neighbours: its representation's key, and its scorer."""
        searches = ((v.key, v.scorer) for v in self.views if isinstance(v.scorer, NeighbourScorer))
        return next(searches, None)

    def nearest(self, encodings: dict[str, Encoding]) -> Array:
        """The place in the reference of `search` that is nearest to each input."""
        key, scorer = required(self.search)
        return scorer.reference.nearest(encodings[key], 1)[1][:, 0]

    def relation_model(self) -> RelationModel | None:
        """The first that predicts the input's own columns from each other."""
        parts = (part for part in self.representations.values() if isinstance(part, Relations))
        return next((part.model for part in parts if part.column is None), None)

    def nearest_classes(self, encodings: dict[str, Encoding]) -> Array:
        labels = required(self.search)[1].reference.labels
        return looked_up(self.nearest(encodings), required(labels))

    def score(self, encodings: dict[str, Encoding]) -> Array:
        """(inputs, views), finite. An input that overflows a view is as strange as can be."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = [view.scorer.score(encodings[view.key]) for view in self.views]
        return _finite(np.column_stack(scores).astype(np.float64), _LARGEST_SCORE)


def _encode(key: str, representation: Representation, batch: Batch) -> Encoding:
    encoding = batch.encodings.get(key)
    if encoding is None:
        encoding = representation.encode(batch.of_field(representation.column))
    latent = np.ascontiguousarray(_finite(encoding.latent, LARGEST), np.float32)
    return replace(encoding, latent=latent)


def _finite(values: Array, largest: float) -> Array:
    if values.min() >= -largest and values.max() <= largest:
        return values
    finite: Array = np.nan_to_num(np.clip(values, -largest, largest), nan=largest)
    return finite
