"""Everything that a fit learns, and what it makes of new inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from oodit.core import (
    Array,
    Batch,
    Calibrator,
    Encoding,
    Kind,
    ReadPlan,
    Source,
    Stateful,
    pick,
    runtime,
)
from oodit.errors import InputError
from oodit.kinds.abilities import Columns, Maps
from oodit.kinds.loading import batches, plan_for
from oodit.methods.own_parts import OwnPart
from oodit.methods.part import Part
from oodit.methods.representations.outside.base import OUTSIDE, OutsideModel, outside_among
from oodit.methods.representations.outside.estimator import Estimator
from oodit.methods.representations.pretrained import Pretrained, move_backbone
from oodit.methods.representations.user_network import NetworkLayer, UserNetwork
from oodit.methods.scorers.base import required
from oodit.model.accuracy import Answers, KnownAccuracy
from oodit.model.additions.additions import Additions
from oodit.model.additions.spaces import HeldOutInputs, Space, spaces_of
from oodit.model.classes import Classes
from oodit.model.ensemble import ViewEnsemble
from oodit.model.explaining import Explaining
from oodit.model.fusion import Fusion
from oodit.model.maps import HeatMap, decoder, patch_view, raw_maps
from oodit.model.profile.data_profile import DataProfile, Observed, Tally
from oodit.model.remarks import Remarks
from oodit.numerics.uncertainty.measures import ClassPrediction, entropy
from oodit.sources.dispatch import open_source
from oodit.sources.labels import UNLABELLED


class Scored(NamedTuple):
    """One chunk. `scores` has a place for each of its records; the rest cover the readable ones."""

    batch: Batch
    scores: Array
    encodings: dict[str, Encoding]
    evidence: Array
    truncated: Array
    #: Whether the score is that of the view of bad examples. None if there is no such view.
    is_like_bad: Array | None = None

    def take(self, places: Array) -> "Scored":
        """Only these of the readable inputs."""
        encodings = {key: encoding.take(places) for key, encoding in self.encodings.items()}
        rest = self.evidence[places], self.truncated[places], pick(self.is_like_bad, places)
        return Scored(self.batch.take(places), self.scores, encodings, *rest)


@dataclass(eq=False)
class FitRecord(Stateful):
    """How a model came to be. No score depends on it."""

    seed: int
    #: Why these views, if the user did not choose them.
    choice: str | None
    n_training: int
    #: How many of those inputs were used, if they were too many.
    n_sampled: int | None
    #: The share of anomalies that the fit allowed for, and how many inputs it set aside for that.
    contamination: float
    n_set_aside: int
    training_digests: Array
    #: The sheet of a workbook that the fit was told to read.
    sheet: str | None
    #: Of a table that drifts in time.
    drifting_columns: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Model(Stateful):
    kind: Kind
    ensemble: ViewEnsemble
    fusion: Fusion
    calibrator: Calibrator
    classes: Classes
    explaining: Explaining
    profile: DataProfile
    record: FitRecord
    #: The classifier that it guards. The prediction is then that network's own.
    network: UserNetwork | None = None
    #: None unless it was updated.
    additions: Additions | None = None
    held_out: HeldOutInputs | None = None
    #: None unless its prediction was measured on held-out labelled inputs.
    accuracy: KnownAccuracy | None = None

    # Where it was loaded from, for reports. It is no field, so a model made from this one lacks it.
    file_name = ""

    @property
    def outside(self) -> OutsideModel | None:
        """The classifier that it guards, if that gives only probabilities."""
        return outside_among(self.ensemble.representations)

    @property
    def guards(self) -> bool:
        return self.network is not None or self.outside is not None

    def why_no_accuracy(self) -> str:
        if len(self.classes.names) < 2:
            return "The model predicts no classes. Fit it with labels, or around your classifier."
        cause = "The model has met too few held-out inputs with labels"
        if self.guards:
            cause = (
                "Your model may have been trained on the data of the fit, which would flatter it"
            )
            if self.additions is not None and any(each.name for each in self.additions.classes):
                cause = "Your model cannot predict the classes that an update added"
        return (
            f"{cause}, so there is no estimate of its accuracy, and no error_risk. Give labelled "
            "inputs that it has not seen to --calibration (calibration= and calibration_y= in "
            "Python), or to oodit recalibrate."
        )

    def spaces(self) -> list[Space]:
        return spaces_of(self.ensemble, self.explaining.examples, self.calibrator.is_given)

    def parts(self) -> list[Part]:
        return [*self.ensemble.parts(), *([self.network.source] if self.network else [])]

    def attach(self, own: Sequence[Any], backbone: str | None = None) -> None:
        """After loading: supply what the file only names."""
        for part in self.parts():
            part.attach(own)
        if backbone and isinstance(self.outside, Estimator) and self.outside.moves_to(backbone):
            return
        if backbone:
            move_backbone([part for part in self.parts() if isinstance(part, Pretrained)], backbone)

    def check_shapes(self) -> None:
        """Run one made-up input through, so that arrays that do not fit together fail at the load.
        Views that wait for a backbone or for the user's objects are left out."""
        parts = self.ensemble.representations.items()
        ready = {key: part for key, part in parts if not (part.frozen or isinstance(part, OwnPart))}
        views = [view for view in self.ensemble.views if not isinstance(view.scorer, OwnPart)]
        if views := [view for view in views if view.key in ready]:
            ensemble = ViewEnsemble(self.ensemble.features, ready, views)
            ensemble.score(ensemble.encode(self.kind.example()))
        if len(self.fusion.trust) != len(self.ensemble.views):
            raise ValueError("the fusion does not match the views")
        self.fusion.evidence(np.zeros((1, len(self.ensemble.views))))
        offsets = self.fusion.class_offsets
        if offsets is not None and offsets.shape != (len(self.classes.names),):
            raise ValueError("the offsets do not match the classes")

    def read_plan(self, sheet: str | None = None, also: Sequence[Any] = ()) -> ReadPlan:
        also = [*also, *(self.outside.reads if self.outside else ())]
        return plan_for(self.kind, self.record.sheet, sheet, also)

    def open(self, data: Any, sheet: str | None = None, also: Sequence[Any] = ()) -> Source:
        source = open_source(data, self.read_plan(sheet, also))
        names = [each for each in also if isinstance(each, str)]
        return replace(source, also_read=names) if names else source

    def score(self, batch: Batch) -> Scored:
        scores = np.full(len(batch.records), np.nan)
        truncated = np.zeros(len(batch), bool)
        if not len(batch):
            return Scored(batch, scores, {}, np.zeros((0, len(self.ensemble.views))), truncated)
        encodings = self.ensemble.encode(batch)
        fused, evidence, is_like_bad = self.fused(self.ensemble.score(encodings), encodings)
        scores[batch.rows] = fused
        parts: list[Batch | Encoding] = [batch, *batch.fields.values(), *encodings.values()]
        for part in parts:
            if part.truncated is not None:
                truncated |= part.truncated
        return Scored(batch, scores, encodings, evidence, truncated, is_like_bad)

    def fused(
        self, scores: Array, encodings: dict[str, Encoding]
    ) -> tuple[Array, Array, Array | None]:
        """From the views' scores: each input's one score, its evidence, and `is_like_bad`."""
        fusion, evidence = self.fusion, self.fusion.evidence(scores)
        nearest = None if fusion.class_offsets is None else self.ensemble.nearest_classes(encodings)
        score, is_like_bad = fusion.combine(evidence, nearest), None
        if self.additions is not None:
            score, is_like_bad = self.additions.apply(score, encodings)
        return score, evidence, is_like_bad

    def chunks(self, source: Source) -> Iterator[Scored]:
        """Of a source, or of a shard of one."""
        with runtime.progress(f"Scoring {source.name or 'the data'}", source.length) as advance:
            for batch in batches(source, self.kind, ahead=True):
                yield self.score(batch)
                advance(len(batch.records))

    def stream(self, source: Source) -> Iterator[Scored]:
        """The `chunks` of a whole source, and then its warnings."""
        remarks = Remarks()
        for scored in self.chunks(source):
            remarks += self.remarks_on(scored)
            yield scored
        remarks.warn(source.title, self.record.training_digests)

    def remarks_on(self, scored: Scored) -> Remarks:
        return Remarks.of(scored.batch, scored.truncated, self.record.training_digests)

    def predict_classes(self, encodings: dict[str, Encoding]) -> ClassPrediction | None:
        found = self._predict_fitted_classes(encodings)
        if found is None or self.additions is None:
            return found
        return self.additions.predict_classes(found, encodings, len(self.classes.names))

    def _predict_fitted_classes(self, encodings: dict[str, Encoding]) -> ClassPrediction | None:
        views = self.ensemble.views
        if self.outside is not None:
            given = encodings[OUTSIDE].latent.astype(np.float64)
            aleatoric = np.where(given.any(axis=1), entropy(given), np.nan)
            return ClassPrediction(given, aleatoric, np.full(len(given), np.nan))
        if (predictor := self.classes.predictor) is not None:
            encoding = encodings[views[0].key if self.network is None else NetworkLayer.name]
            return encoding.shared(predictor, lambda: predictor.predict_classes(encoding.latent))
        view = next((view for view in views if view.scorer.predicts_classes), None)
        if view is None or not self.classes.names:
            return None
        return view.scorer.predict_classes(encodings[view.key])

    def error_risks(self, scored: Scored, prediction: ClassPrediction) -> Array:
        """For each readable input, the chance that this prediction is wrong. NaN if unknown."""
        scores = scored.scores[scored.batch.rows]
        if self.accuracy is None:
            return np.full(len(scores), np.nan)
        answers = Answers.of(prediction.probabilities, scores, np.zeros((len(scores), 0)))
        return self.accuracy.error_risk(answers, self.calibrator.p_values(scores))

    def check_maps(self) -> None:
        """Raise InputError, with the remedy, unless it gives maps."""
        if self.explaining.map_scale is not None:
            return
        if isinstance(self.kind, Maps) and (patch_view(self.ensemble) or decoder(self.ensemble)):
            raise InputError(
                "This model has no scale for its maps. Run oodit recalibrate on known images for "
                "coarse maps, or fit again."
            )
        raise InputError(
            f"This model of {self.kind.describe()} gives no maps. They come from the default "
            "views of images, from pretrained(crop=false):patch-knn, and from any view of images "
            "that has a decoder, such as pca:residual."
        )

    def heat_maps(self, scored: Scored) -> list[HeatMap]:
        """One for each readable input, if it gives maps."""
        scale, batch = self.explaining.map_scale, scored.batch
        if scale is None or not isinstance(self.kind, Maps) or not len(batch):
            return []
        grids = scale.apply(required(raw_maps(self.kind, self.ensemble, batch, scored.encodings)))
        return list(map(HeatMap, grids, self.kind.map_sizes(batch)))

    def observe(self, scored: Scored, blamed: Array | None = None) -> Observed:
        """For a check of the batch that this chunk is of."""
        batch, encodings, profile = scored.batch, scored.encodings, self.profile
        p_values, nothing = self.calibrator.p_values(scored.scores), np.zeros((len(batch), 0))
        blamed = np.full(len(p_values), "", object) if blamed is None else blamed
        if not len(batch):
            return Observed(
                p_values, blamed, nothing, nothing, [], np.zeros(0), np.zeros(0, int), nothing
            )
        prediction = self.predict_classes(encodings) if len(profile.classes) else None
        cells = Columns.of(self.kind).variable_cells(batch)[:, : len(profile.histograms)]
        return Observed(
            p_values,
            blamed,
            cells,
            nothing if prediction is None else prediction.probabilities,
            [each.features(each.latent.read(batch, encodings)) for each in profile.latents],
            scored.scores[~np.isnan(p_values)],
            np.full(len(batch), UNLABELLED),
            Columns.of(self.kind).moving_cells(batch, cells),
        )

    def new_tally(self, levels: Sequence[float] = ()) -> Tally:
        return Tally(self.profile, len(self.classes.names), np.array(levels))
