"""Every class that a model file may name. The names are part of the format, and never change."""

from typing import Any

from oodit.calibration import CALIBRATORS
from oodit.calibration.forward import ForwardTest
from oodit.calibration.tail import Tail
from oodit.core import Kind, LinearHead, Stateful
from oodit.core.registry import Registry
from oodit.errors import InputError, naming_extras
from oodit.kinds import KINDS
from oodit.methods.own_parts import OwnRepresentation, OwnScorer
from oodit.methods.part import Part
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.representations.outside.estimator import Estimator
from oodit.methods.representations.outside.frames import ColumnType
from oodit.methods.representations.outside.recorded import RecordedOutputs
from oodit.methods.representations.user_network import UserNetwork
from oodit.methods.scorers import SCORERS
from oodit.methods.scorers.neighbours import Reference
from oodit.model.accuracy import KnownAccuracy, Reach
from oodit.model.additions.added_class import AddedClass
from oodit.model.additions.additions import Additions
from oodit.model.additions.bad_examples import BadExamples
from oodit.model.additions.false_alarms import FalseAlarms
from oodit.model.additions.spaces import HeldOutInputs, Space
from oodit.model.classes import Classes, ClassPredictor
from oodit.model.ensemble import FittedView, ViewEnsemble
from oodit.model.explaining import Examples, Explaining, KnownInputs
from oodit.model.fusion import EvidenceCurve, Fusion
from oodit.model.maps import MapScale
from oodit.model.model import FitRecord, Model
from oodit.model.profile.data_profile import DataProfile
from oodit.model.profile.histogram import Histogram
from oodit.model.profile.kernel_mean import KernelMean, Latent
from oodit.model.profile.variation import Variation
from oodit.numerics.curves import Curves
from oodit.numerics.forest.model import Forest
from oodit.numerics.forest.regression import RegressionForests
from oodit.numerics.forest.trees import Trees
from oodit.numerics.geometry.layout import Layout
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.regions import RegionalNeighbours
from oodit.numerics.geometry.subspace import Subspace, Whitening
from oodit.numerics.relations.features import RelationFeatures
from oodit.numerics.relations.lookups import Lookup
from oodit.numerics.relations.model import RelationModel
from oodit.numerics.series.autoregression import Autoregression
from oodit.numerics.series.baseline import Baseline
from oodit.numerics.series.channels import Channels
from oodit.numerics.series.following import Follower
from oodit.numerics.series.signals import Signals
from oodit.numerics.uncertainty.linear_classifier import LinearClassifier
from oodit.persistence.migrations.old_types import (
    CategoryOfFormat1,
    DriftingOfFormat2,
    PretrainedOfFormat1,
)

#: A registered part needs no line here. It is stored as `ROLE/NAME`, as in `scorer/knn`.
#: Nor does a kind of data, which is `schema/NAME` and lists its own types.
TYPES: dict[str, type[Stateful]] = {
    "model": Model,
    "ensemble": ViewEnsemble,
    "view": FittedView,
    "fusion": Fusion,
    "evidence-curve": EvidenceCurve,
    **CALIBRATORS,
    "tail": Tail,
    "fit-record": FitRecord,
    "classes": Classes,
    "explaining": Explaining,
    "class-predictor": ClassPredictor,
    "linear-classifier": LinearClassifier,
    "examples": Examples,
    "map-scale": MapScale,
    "known-inputs": KnownInputs,
    "user-network": UserNetwork,
    "outside/estimator": Estimator,
    "outside/column-type": ColumnType,
    "outside/recorded": RecordedOutputs,
    "known-accuracy": KnownAccuracy,
    "reach": Reach,
    "forest": Forest,
    "trees": Trees,
    "regression-forests": RegressionForests,
    "relation-features": RelationFeatures,
    "relation-model": RelationModel,
    "lookup": Lookup,
    "curves": Curves,
    "channels": Channels,
    "baseline": Baseline,
    "follower": Follower,
    "signals": Signals,
    "autoregression": Autoregression,
    "forward-test": ForwardTest,
    "data-profile": DataProfile,
    "histogram": Histogram,
    "kernel-mean": KernelMean,
    "latent": Latent,
    "variation": Variation,
    "additions": Additions,
    "space": Space,
    "held-out-inputs": HeldOutInputs,
    "added-class": AddedClass,
    "false-alarms": FalseAlarms,
    "bad-examples": BadExamples,
    "neighbours": Neighbours,
    "regional-neighbours": RegionalNeighbours,
    "layout": Layout,
    "subspace": Subspace,
    "whitening": Whitening,
    "linear-head": LinearHead,
    "reference": Reference,
    "own/representation": OwnRepresentation,
    "own/scorer": OwnScorer,
    "format-1/pretrained": PretrainedOfFormat1,
    "format-1/category": CategoryOfFormat1,
    "format-2/drifting": DriftingOfFormat2,
}
_NAMES = {stored: name for name, stored in TYPES.items()}
#: Not in `TYPES`, because it imports torch.
TORCH_MODULE = "representation/module"


def stored_class(name: str) -> type[Stateful] | None:
    """None unless the name is one of oodit's, or that of a part or a kind that is installed."""
    if name in TYPES:
        return TYPES[name]
    if name == TORCH_MODULE:
        with naming_extras():
            from oodit.methods.representations.torch_module import TorchModule

        return TorchModule
    owner, _, own = name.partition("/")
    registries: dict[str, Registry[Any]] = {"schema": KINDS}
    registries |= {registry.role: registry for registry in (REPRESENTATIONS, SCORERS)}
    if owner in registries:
        return registries[owner].find(own)
    kind = KINDS.find(owner)
    return None if kind is None else kind.stored_types.get(name)


def stored_name(stored: type[Stateful]) -> str:
    name = _NAMES.get(stored)
    if name is None and issubclass(stored, Part | Kind):
        name = f"{stored.role if issubclass(stored, Part) else 'schema'}/{stored.name}"
    elif name is None:
        own = (pair for kind in KINDS.names() for pair in KINDS[kind].stored_types.items())
        name = next((name for name, type_ in own if type_ is stored), None)
    if name is None or stored_class(name) is not stored:
        raise InputError(
            f"{stored.__module__}.{stored.__name__} is not a part that a model file can hold. "
            "Register it in the entry point group oodit.parts, or a kind in oodit.kinds."
        )
    return name
