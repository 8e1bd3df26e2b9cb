"""The whole graph: inputs, views, fusion and calibration."""

import json
from pathlib import Path

import numpy as np
import onnx

from oodit.components.representations import REPRESENTATIONS
from oodit.components.scorers import SCORERS
from oodit.errors import InputError
from oodit.export.checking import check_graph
from oodit.export.protobuf import as_model
from oodit.export.scores import fuse, with_additions
from oodit.files import replacing
from oodit.numerics.graphs.builder import DOUBLE, FLOAT, INT, OUTPUTS, Graph, Value
from oodit.numerics.pixels import interpolation_matrix
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.maps import patch_view
from oodit.pipeline.model import Model


def write_onnx(model: Model, alpha: float, path: Path) -> None:
    """Checks the graph against the model before writing it."""
    graph = _build(model)
    description = (
        f"Takes {model.schema.graph_description()}. An input is unknown where p_value <= alpha."
    )
    views = json.dumps([view.name for view in model.ensemble.views])
    exported = as_model(graph, description, {"alpha": str(alpha), "views": views})
    if exported.ByteSize() >= onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            "The graph is over ONNX's limit of 2 GB. Lower max_reference in the views."
        )
    content = exported.SerializeToString()
    check_graph(model, content, graph.inputs)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _refuse_unsupported(model: Model) -> None:
    refused = [part.spec for part in model.ensemble.parts() if not part.exportable]
    if refused:
        representations, scorers = (
            ", ".join(name for name in registry.names() if registry[name].exportable)
            for registry in (REPRESENTATIONS, SCORERS)
        )
        raise InputError(
            f"Cannot export {', '.join(dict.fromkeys(refused))}. ONNX export covers the "
            f"representations {representations} and the scorers {scorers}."
        )


def _build(model: Model) -> Graph:
    graph = Graph()
    ensemble = model.ensemble
    given = model.schema.graph_inputs(graph, ensemble.features)
    _refuse_unsupported(model)
    encodings = {
        key: part.encode_graph(given.of_field(part.column))
        for key, part in ensemble.representations.items()
    }
    scores = [view.scorer.score_graph(encodings[view.key]) for view in ensemble.views]
    score = fuse(model.fusion, scores)
    if model.class_offsets is not None and (search := ensemble.first_search()) is not None:
        classes = search[1].nearest_classes_graph(encodings[search[0]])
        score = score - graph.op("Gather", model.class_offsets, classes)
    if model.additions is not None:
        score = with_additions(model.additions, score, encodings)
    ends = [score, _p_values(model.calibration, score)]
    if given.unreadable is not None:
        ends = [given.unreadable.where(np.nan, value) for value in ends]
    for name, value in zip(OUTPUTS, ends, strict=True):
        graph.output(name, value, DOUBLE, ["batch"])
    if model.map_scale is not None and (view := patch_view(ensemble)) is not None:
        size = list(given.original_shape[1:])
        raw = view[1].distances_graph(encodings[view[0]])
        grids = (
            (raw - model.map_scale.usual) / (model.map_scale.high - model.map_scale.usual)
        ).clip(0)
        rows, columns = map(interpolation_matrix, view[1].grid, size)
        maps = graph.constant(rows) @ grids.cast(FLOAT) @ np.ascontiguousarray(columns.T)
        graph.output("map", maps, FLOAT, ["batch", *size])
    return graph


def _p_values(calibration: Calibration, scores: Value) -> Value:
    """A binary search for how many bounds lie below each score."""
    count = len(calibration)
    steps = [2**power for power in reversed(range(count.bit_length()))]
    padded = np.pad(calibration.bounds, (1, 2 * steps[0] - 1 - count), constant_values=np.inf)
    bounds = scores.graph.constant(padded)
    below = scores.zeros(INT)
    for step in steps:
        below = below + (bounds.op("Gather", below + step) < scores).cast(INT) * step
    return (count + 1 - below).cast(DOUBLE) / float(count + 1)
