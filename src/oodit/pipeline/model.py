"""Everything that a fit learns, and what it makes of new inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.components.own_parts import OwnPart
from oodit.components.part import Part
from oodit.components.representations.pretrained import Pretrained, move_backbone
from oodit.components.representations.user_network import NetworkLayer, UserNetwork
from oodit.components.scorers.base import required
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.loading import batches
from oodit.data.readers.dispatch import open_source
from oodit.data.readers.hints import Hints
from oodit.data.schema import Explainer, Schema
from oodit.data.source import Source, pick
from oodit.errors import InputError
from oodit.numerics.uncertainty.linear_classifier import LinearClassifier
from oodit.numerics.uncertainty.measures import ClassPrediction
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.class_predictor import ClassPredictor
from oodit.pipeline.ensemble import ViewEnsemble
from oodit.pipeline.examples import Examples
from oodit.pipeline.forward_test import ForwardTest
from oodit.pipeline.fusion import Fusion
from oodit.pipeline.known_inputs import KnownInputs
from oodit.pipeline.maps import HeatMap, MapScale, decoder, patch_view, raw_maps
from oodit.pipeline.profile.data_profile import DataProfile, Observed
from oodit.pipeline.scoring_warnings import ScoringWarnings
from oodit.pipeline.updates.additions import Additions
from oodit.state import Stateful


class Scored(NamedTuple):
    """One chunk. `scores` has a place for each of its records; the rest cover the readable ones."""

    batch: Batch
    scores: Array
    encodings: dict[str, Encoding]
    evidence: Array
    truncated: Array
    #: Whether the score is that of the view of bad examples. None in a model without updates.
    is_like_bad: Array | None = None

    def take(self, places: Array) -> "Scored":
        """Only these of the readable inputs."""
        encodings = {key: encoding.take(places) for key, encoding in self.encodings.items()}
        rest = self.evidence[places], self.truncated[places], pick(self.is_like_bad, places)
        return Scored(self.batch.take(places), self.scores, encodings, *rest)


@dataclass(eq=False)
class Model(Stateful):
    schema: Schema
    ensemble: ViewEnsemble
    fusion: Fusion
    calibration: Calibration
    seed: int
    #: Why these views, if the user did not choose them.
    choice: str | None
    n_training: int
    grouped: bool
    training_digests: Array
    class_names: list[Any]
    #: None without labels, or when a view predicts the classes itself.
    class_predictor: ClassPredictor | LinearClassifier | None
    explainer: Explainer | None
    examples: Examples | None
    #: What to take off the score of an input that is nearest to each class: see `rare_classes`.
    class_offsets: Array | None = None
    #: The sheet of a workbook that the fit was told to read.
    sheet: str | None = None
    known_inputs: KnownInputs | None = None
    #: The classifier that it guards. The prediction is then that network's own.
    network: UserNetwork | None = None
    #: How many of the `n_training` inputs were used, if those were too many.
    n_sampled: int | None = None
    #: The share of anomalies that the fit allowed for, and how many inputs it set aside for that.
    contamination: float = 0.0
    n_set_aside: int = 0
    #: None unless its inputs are images, and a view gives maps of them.
    map_scale: MapScale | None = None
    #: None if the calibration's own false-alarm rate can be believed.
    forward: ForwardTest | None = None
    #: None in a model that is older than `check`.
    profile: DataProfile | None = None
    #: None unless it was updated.
    additions: Additions | None = None

    def parts(self) -> list[Part]:
        return [*self.ensemble.parts(), *([self.network.source] if self.network else [])]

    @property
    def class_key(self) -> str:
        """Of the representation that `class_predictor` reads."""
        return self.ensemble.views[0].key if self.network is None else NetworkLayer.name

    def attach(self, own: Sequence[Any], backbone: str | None = None) -> None:
        """After loading: supply what the file only names."""
        for part in self.parts():
            part.attach(own)
        if backbone:
            move_backbone([part for part in self.parts() if isinstance(part, Pretrained)], backbone)

    def check_shapes(self) -> None:
        """Run one blank input through, so that arrays that do not fit together fail at the load.
        Views that wait for a backbone or for the user's objects are left out."""
        ready = {
            key: part
            for key, part in self.ensemble.representations.items()
            if not part.frozen and not isinstance(part, OwnPart)
        }
        views = [
            view
            for view in self.ensemble.views
            if view.key in ready and not isinstance(view.scorer, OwnPart)
        ]
        if views:
            ensemble = ViewEnsemble(self.ensemble.features, ready, views)
            ensemble.score(ensemble.encode(self.schema.blank_batch()))
        self.fusion.apply(np.zeros((1, len(self.ensemble.views))))
        if self.class_offsets is not None and self.class_offsets.shape != (len(self.class_names),):
            raise ValueError("the offsets do not match the classes")

    def after(self, source: Source) -> "Model":
        """For scoring what follows that source. Only in a series does that matter."""
        schema = self.schema.after(source)
        return self if schema is self.schema else replace(self, schema=schema)

    def chance(self, alpha: float) -> float:
        """The share of known inputs that `alpha` can be expected to flag."""
        usual = self.calibration.chance(alpha)
        return max(usual, self.forward.rate(alpha)) if self.forward and usual else usual

    def open(self, data: Any, sheet: str | None = None) -> Source:
        return open_source(data, self.hints(sheet))

    def hints(self, sheet: str | None) -> Hints:
        """A workbook must have `sheet`, unless that is only the one that the fit read."""
        return self.schema.hints_with(self.sheet, None if sheet == self.sheet else sheet)

    def stream(self, source: Source, shared: ScoringWarnings | None = None) -> Iterator[Scored]:
        """For a shard of a source, `shared` takes the warnings that would be given at the end."""
        warnings = shared or ScoringWarnings(self.training_digests)
        with runtime.progress(f"Scoring {source.name or 'the data'}", source.length) as advance:
            for batch in batches(source, self.schema, ahead=self.schema.slow_to_embed):
                scored = self.score(batch)
                warnings.note(batch, scored.truncated)
                yield scored
                advance(len(batch.records))
        if shared is None:
            warnings.warn(source.title)

    def score(self, batch: Batch) -> Scored:
        scores = np.full(len(batch.records), np.nan)
        truncated = np.zeros(len(batch), bool)
        if not len(batch):
            return Scored(batch, scores, {}, np.zeros((0, len(self.ensemble.views))), truncated)
        encodings = self.ensemble.encode(batch)
        evidence = self.fusion.evidence(self.ensemble.score(encodings))
        scores[batch.rows] = self.fusion.combine(evidence)
        if self.class_offsets is not None:
            scores[batch.rows] -= self.class_offsets[self.ensemble.nearest_classes(encodings)]
        is_like_bad = None
        if self.additions is not None:
            scores[batch.rows], is_like_bad = self.additions.apply(scores[batch.rows], encodings)
        parts: list[Batch | Encoding] = [batch, *batch.fields.values(), *encodings.values()]
        for part in parts:
            if part.truncated is not None:
                truncated |= part.truncated
        return Scored(batch, scores, encodings, evidence, truncated, is_like_bad)

    def scores(self, data: Any) -> Array:
        pieces = [scored.scores for scored in self.stream(self.open(data))]
        return np.concatenate(pieces) if pieces else np.zeros(0)

    def predict_classes(self, encodings: dict[str, Encoding]) -> ClassPrediction | None:
        found = self._predict_fitted_classes(encodings)
        if found is None or self.additions is None:
            return found
        return self.additions.predict_classes(found, encodings, len(self.class_names))

    def _predict_fitted_classes(self, encodings: dict[str, Encoding]) -> ClassPrediction | None:
        views = self.ensemble.views
        if self.class_predictor is not None:
            predictor, encoding = self.class_predictor, encodings[self.class_key]
            return encoding.shared(predictor, lambda: predictor.predict_classes(encoding.latent))
        view = next((view for view in views if view.scorer.predicts_classes), None)
        if view is None or not self.class_names:
            return None
        return view.scorer.predict_classes(encodings[view.key])

    def nearest_known(self, encodings: dict[str, Encoding]) -> Array | None:
        """Each input's place in `known_inputs`."""
        search = self.ensemble.first_search()
        if search is None or self.known_inputs is None:
            return None
        return search[1].nearest(encodings[search[0]])

    def class_probabilities(self, source: Source) -> Array:
        """(inputs, classes), with NaN for an unreadable input."""
        if not self.class_names:
            raise InputError("The detector was fitted without labels, so it knows no classes.")
        pieces = [np.zeros((0, len(self.class_names)))]
        for scored in self.stream(source):
            pieces.append(np.full((len(scored.scores), len(self.class_names)), np.nan))
            if len(scored.batch) and (found := self.predict_classes(scored.encodings)):
                lacking = len(self.class_names) - found.probabilities.shape[1]
                pieces[-1][scored.batch.rows] = np.pad(found.probabilities, [(0, 0), (0, lacking)])
        return np.concatenate(pieces)

    def check_maps(self) -> None:
        """Raise InputError, with the remedy, unless it gives maps."""
        if self.map_scale is not None:
            return
        if self.schema.has_maps and (patch_view(self.ensemble) or decoder(self.ensemble)):
            raise InputError(
                "This model is older than maps, and has no scale for them. Run oodit recalibrate "
                "on known images for coarse maps, or fit again."
            )
        raise InputError(
            f"This model of {self.schema.describe()} gives no maps. They come from the default "
            "views of images, from pretrained(crop=false):patch-knn, and from any view of images "
            "that has a decoder, such as pca:residual."
        )

    def heat_maps(self, scored: Scored) -> list[HeatMap]:
        """One for each readable input, if it has a `map_scale`."""
        if self.map_scale is None or not len(scored.batch):
            return []
        grids = self.map_scale.apply(required(self.raw_maps(scored)))
        return list(map(HeatMap, grids, self.schema.map_sizes(scored.batch)))

    def raw_maps(self, scored: Scored) -> Array | None:
        if not self.schema.has_maps:
            return None
        return raw_maps(self.ensemble, scored.batch, scored.encodings)

    def maps(self, source: Source) -> list[Array]:
        """With an empty array for an unreadable input."""
        self.check_maps()
        found = []
        for scored in self.stream(source):
            chunk = [np.zeros((0, 0), np.float32)] * len(scored.scores)
            for row, heat_map in zip(scored.batch.rows, self.heat_maps(scored), strict=True):
                chunk[row] = heat_map.pixels()
            found += chunk
        return found

    def observe(self, scored: Scored, blamed: Array | None = None) -> Observed:
        """For a check of the batch that this chunk is of."""
        batch, encodings, profile = scored.batch, scored.encodings, self.profile
        p_values, nothing = self.calibration.p_values(scored.scores), np.zeros((len(batch), 0))
        blamed = np.full(len(p_values), "", object) if blamed is None else blamed
        if profile is None or not len(batch):
            return Observed(p_values, blamed, nothing, nothing, [])
        prediction = self.predict_classes(encodings)
        return Observed(
            p_values,
            blamed,
            self.schema.variable_cells(batch),
            nothing if prediction is None else prediction.probabilities,
            [each.features(each.latent.read(batch, encodings)) for each in profile.latents],
        )
