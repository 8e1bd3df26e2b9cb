"""How a fitted object becomes ONNX operations: by a converter that is looked up by its type.

Each mirrors a method of that object. The modules beside this one register them.
"""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import singledispatch

from numpy.random import Generator

from oodit.core import Array, Features, Kind, Records
from oodit.errors import InputError
from oodit.export.graphs.builder import Graph, Port, Value
from oodit.methods.part import Part
from oodit.methods.representations.base import Representation
from oodit.methods.scorers.base import Scorer
from oodit.numerics.geometry.scaling import Scaling


@dataclass(frozen=True)
class GraphBatch:
    """A `Batch` inside an ONNX graph."""

    #: As doubles.
    values: Value
    unreadable: Value | None = None
    #: The inputs at full size, for a backbone, and the shape of one of them.
    originals: Value | None = None
    original_shape: tuple[int, ...] = ()
    fields: dict[str, "GraphBatch"] = field(default_factory=dict)
    unfeaturised: Value | None = None

    @property
    def cells(self) -> Value:
        return self.values.op("Flatten") if self.unfeaturised is None else self.unfeaturised

    def of_field(self, name: str | None) -> "GraphBatch":
        return self if name is None else self.fields[name]


@dataclass(frozen=True)
class GraphEncoding:
    """An `Encoding` inside an ONNX graph, as doubles."""

    latent: Value
    logits: Value | None = None
    error: Value | None = None
    residual: Value | None = None
    patches: Value | None = None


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
def encode_graph(part: Representation, batch: GraphBatch) -> GraphEncoding:
    raise NotImplementedError


@singledispatch
def run_layers(part: Representation, batch: GraphBatch, layers: Sequence[str]) -> dict[str, Value]:
    """For a `ClassifierSource`."""
    raise NotImplementedError


@singledispatch
def score_graph(scorer: Scorer, encoding: GraphEncoding) -> Value:
    raise NotImplementedError


def has_converter(part: type[Part]) -> bool:
    if "torch" in sys.modules:  # no part of theirs can exist otherwise
        importlib.import_module("oodit.export.torch_parts")
    convert = score_graph if issubclass(part, Scorer) else encode_graph
    return convert.dispatch(part) is not convert.dispatch(object)
