"""Everything that a fit learns, and what it makes of new inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.components.own_parts import OwnPart
from oodit.components.part import Part
from oodit.components.representations.pretrained import Pretrained
from oodit.components.scorers.base import ClassPrediction
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.readers.dispatch import open_source
from oodit.data.schema import Prepared, Schema, prepared_chunks
from oodit.data.source import Source
from oodit.data.table.explanations import ColumnProfile
from oodit.errors import InputError, warn
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.class_predictor import ClassPredictor
from oodit.pipeline.ensemble import ViewEnsemble
from oodit.pipeline.examples import Examples
from oodit.pipeline.fusion import Fusion
from oodit.pipeline.scoring_warnings import ScoringWarnings
from oodit.state import Stateful


class Scored(NamedTuple):
    """One chunk. `scores` has a place for each of its rows; the rest cover the readable ones."""

    prepared: Prepared
    scores: Array
    encodings: dict[str, Encoding]
    evidence: Array
    truncated: Array


@dataclass(eq=False)
class Model(Stateful):
    schema: Schema
    ensemble: ViewEnsemble
    fusion: Fusion
    calibration: Calibration
    alpha: float
    seed: int
    #: Why these views, if the user did not choose them.
    choice: str | None
    n_training: int
    grouped: bool
    training_digests: Array
    class_names: list[Any]
    #: None without labels, or when a view has its own opinion of the classes.
    class_predictor: ClassPredictor | None
    explainer: ColumnProfile | None
    examples: Examples | None

    def parts(self) -> list[Part]:
        return [
            *self.ensemble.representations.values(),
            *(view.scorer for view in self.ensemble.views),
        ]

    def attach(self, own: Sequence[Any], backbone: str | None = None) -> None:
        """After loading: supply what the file only names."""
        for part in self.parts():
            part.attach(own)
            if backbone and isinstance(part, Pretrained):
                part.move_to(backbone)

    def check_shapes(self) -> None:
        """Run one blank input through, so that arrays that do not fit together fail at the load.
        Views that wait for a backbone or for the user's objects are left out."""
        parts = self.ensemble.representations
        ready = {k: p for k, p in parts.items() if not (p.frozen or isinstance(p, OwnPart))}
        views = [
            v for v in self.ensemble.views if v.key in ready and not isinstance(v.scorer, OwnPart)
        ]
        if views:
            ensemble = ViewEnsemble(self.ensemble.features, ready, views)
            ensemble.score(ensemble.encode(Batch(self.schema.blank())))
        self.fusion.apply(np.zeros((1, len(self.ensemble.views))))

    def open(self, data: Any) -> Source:
        return open_source(data, self.schema.expected_columns())

    def stream(self, source: Source, shared: ScoringWarnings | None = None) -> Iterator[Scored]:
        """For a shard, `shared` takes the cautions that would otherwise be given at the end."""
        cautions = shared or ScoringWarnings(self.training_digests)
        with runtime.progress(f"Scoring {source.name or 'the data'}", source.length) as advance:
            for prepared in prepared_chunks(source, self.schema):
                scored = self.score(prepared)
                cautions.note(prepared.batch.values, scored.truncated)
                yield scored
                advance(len(prepared.chunk))
        if shared is None:
            cautions.warn(source.title)

    def score(self, prepared: Prepared) -> Scored:
        scores = np.full(len(prepared.chunk), np.nan)
        truncated = np.zeros(len(prepared.batch), bool)
        if not len(prepared.batch):
            return Scored(prepared, scores, {}, np.zeros((0, len(self.ensemble.views))), truncated)
        encodings = self.ensemble.encode(prepared.batch)
        evidence = self.fusion.evidence(self.ensemble.score(encodings))
        scores[prepared.readable] = self.fusion.combine(evidence)
        for cut in (prepared.truncated, *(encoding.truncated for encoding in encodings.values())):
            truncated |= False if cut is None else cut
        return Scored(prepared, scores, encodings, evidence, truncated)

    def scores(self, data: Any) -> Array:
        return np.concatenate(
            [np.zeros(0), *(part.scores for part in self.stream(self.open(data)))]
        )

    def predict_classes(self, encodings: dict[str, Encoding]) -> ClassPrediction | None:
        if self.class_predictor is not None:
            return self.class_predictor.predict_classes(
                encodings[self.ensemble.views[0].key].latent
            )
        view = next((view for view in self.ensemble.views if view.scorer.predicts_classes), None)
        if view is None or not self.class_names:
            return None
        return view.scorer.predict_classes(encodings[view.key])

    def calibrated_on(self, data: Any) -> Calibration:
        source = self.open(data)
        scores = self.scores(source)
        readable = scores[~np.isnan(scores)]
        if not len(readable):
            raise InputError(f"{source.title} has no readable input to calibrate on.")
        if len(readable) < len(scores):
            warn(f"{source.title}: leaving out {len(scores) - len(readable):,} unreadable inputs.")
        return Calibration.fit(readable, "given")
