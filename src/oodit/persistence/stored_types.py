"""Every class that a model file may name. The names are part of the format, and never change."""

from oodit.components.own_parts import OwnRepresentation, OwnScorer
from oodit.components.part import Part
from oodit.components.representations import REPRESENTATIONS
from oodit.components.representations.user_network import UserNetwork
from oodit.components.scorers import SCORERS
from oodit.components.scorers.reference import Reference
from oodit.data.kinds import KINDS
from oodit.errors import InputError
from oodit.numerics.curves import Curves
from oodit.numerics.forest.model import Forest
from oodit.numerics.forest.regression import RegressionForests
from oodit.numerics.forest.trees import Trees
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.subspace import Subspace, Whitening
from oodit.numerics.linear_head import LinearHead
from oodit.numerics.relations.features import RelationFeatures
from oodit.numerics.relations.model import RelationModel
from oodit.numerics.series.autoregression import Autoregression
from oodit.numerics.series.baseline import Baseline
from oodit.numerics.series.channels import Channels
from oodit.numerics.uncertainty.linear_classifier import LinearClassifier
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.class_predictor import ClassPredictor
from oodit.pipeline.ensemble import FittedView, ViewEnsemble
from oodit.pipeline.examples import Examples
from oodit.pipeline.forward_test import ForwardTest
from oodit.pipeline.fusion import EvidenceCurve, Fusion
from oodit.pipeline.known_inputs import KnownInputs
from oodit.pipeline.maps import MapScale
from oodit.pipeline.model import Model
from oodit.pipeline.profile.data_profile import DataProfile
from oodit.pipeline.profile.histogram import Histogram
from oodit.pipeline.profile.kernel_mean import KernelMean, Latent
from oodit.pipeline.profile.variation import Variation
from oodit.pipeline.updates.added_class import AddedClass
from oodit.pipeline.updates.additions import Additions
from oodit.pipeline.updates.bad_examples import BadExamples
from oodit.pipeline.updates.false_alarms import FalseAlarms
from oodit.pipeline.updates.spaces import Space
from oodit.state import Stateful

#: A registered part needs no line here. It is stored as `ROLE/NAME`, as in `scorer/knn`.
#: Nor does a kind of data, which lists its own types.
TYPES: dict[str, type[Stateful]] = {
    "model": Model,
    "ensemble": ViewEnsemble,
    "view": FittedView,
    "fusion": Fusion,
    "evidence-curve": EvidenceCurve,
    "calibration": Calibration,
    "class-predictor": ClassPredictor,
    "linear-classifier": LinearClassifier,
    "examples": Examples,
    "map-scale": MapScale,
    "known-inputs": KnownInputs,
    "user-network": UserNetwork,
    "forest": Forest,
    "trees": Trees,
    "regression-forests": RegressionForests,
    "relation-features": RelationFeatures,
    "relation-model": RelationModel,
    "curves": Curves,
    "channels": Channels,
    "baseline": Baseline,
    "autoregression": Autoregression,
    "forward-test": ForwardTest,
    "data-profile": DataProfile,
    "histogram": Histogram,
    "kernel-mean": KernelMean,
    "latent": Latent,
    "variation": Variation,
    "additions": Additions,
    "space": Space,
    "added-class": AddedClass,
    "false-alarms": FalseAlarms,
    "bad-examples": BadExamples,
    "neighbours": Neighbours,
    "subspace": Subspace,
    "whitening": Whitening,
    "linear-head": LinearHead,
    "reference": Reference,
    "own/representation": OwnRepresentation,
    "own/scorer": OwnScorer,
}
for _schema in KINDS.values():
    TYPES |= {f"schema/{_schema.kind}": _schema, **_schema.stored_types}
_NAMES = {stored: name for name, stored in TYPES.items()}
#: Not in `TYPES`, because it imports torch.
TORCH_MODULE = "representation/module"


def stored_class(name: str) -> type[Stateful] | None:
    """None unless the name is one of oodit's, or that of a part that is installed."""
    if name == TORCH_MODULE:
        from oodit.components.representations.torch_module import TorchModule

        return TorchModule
    role, _, part = name.partition("/")
    for registry in (REPRESENTATIONS, SCORERS):
        if role == registry.role:
            return registry.find(part)
    return TYPES.get(name)


def stored_name(stored: type[Stateful]) -> str:
    name = _NAMES.get(stored)
    if name is None and issubclass(stored, Part):
        name = f"{stored.role}/{stored.name}"
    if name is None or stored_class(name) is not stored:
        raise InputError(
            f"{stored.__module__}.{stored.__name__} is not a part that a model file can hold. "
            "Register it in the entry point group oodit.parts."
        )
    return name
