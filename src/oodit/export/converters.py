"""How a fitted object becomes ONNX operations: by a converter that is looked up by its type.

Where it can, that runs the object's own method on the graph's tensors. The modules beside this one
register them.
"""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import singledispatch

from numpy.random import Generator

from oodit.core import Array, Encoding, Features, Kind, Records
from oodit.core.encoding import SharedWork
from oodit.errors import InputError
from oodit.export.graphs.builder import Graph, Port
from oodit.export.graphs.value import Traced
from oodit.methods.part import Part
from oodit.methods.representations.base import Representation
from oodit.methods.scorers.base import Scorer
from oodit.numerics.geometry.scaling import Scaling


@dataclass(eq=False)
class GraphBatch(SharedWork):
    """A `Batch` inside an ONNX graph."""

    #: As doubles.
    values: Traced
    unreadable: Traced = None
    #: The inputs at full size, for a backbone, and the shape of one of them.
    originals: Traced = None
    original_shape: tuple[int, ...] = ()
    fields: dict[str, "GraphBatch"] = field(default_factory=dict)
    unfeaturised: Traced = None

    @property
    def flat(self) -> Traced:
        return self.values.op("Flatten")

    @property
    def cells(self) -> Traced:
        return self.flat if self.unfeaturised is None else self.unfeaturised

    def of_field(self, name: str | None) -> "GraphBatch":
        return self if name is None else self.fields[name]


@singledispatch
def graph_inputs(kind: Kind, graph: Graph, features: Features | None) -> GraphBatch:
    """Declare the graph's inputs, and do to them what `Kind.prepare` and `features` do."""
    raise InputError(f"Cannot export a model of {kind.name}: ONNX cannot read that input.")


@singledispatch
def graph_probes(
    kind: Kind, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
) -> tuple[dict[str, Array], Records]:
    """Made-up inputs to check a graph on: as the graph takes them, and as `Kind.prepare` does."""
    raise NotImplementedError


@singledispatch
def encode_graph(part: Representation, batch: GraphBatch) -> Encoding:
    """It holds doubles."""
    raise NotImplementedError


@singledispatch
def run_layers(part: Representation, batch: GraphBatch, layers: Sequence[str]) -> dict[str, Traced]:
    """For a `ClassifierSource`."""
    raise NotImplementedError


@singledispatch
def score_graph(scorer: Scorer, encoding: Encoding) -> Traced:
    raise NotImplementedError


def has_converter(part: type[Part]) -> bool:
    if "torch" in sys.modules:  # no part of theirs can exist otherwise
        importlib.import_module("oodit.export.torch_parts")
    convert = score_graph if issubclass(part, Scorer) else encode_graph
    return convert.dispatch(part) is not convert.dispatch(object)
