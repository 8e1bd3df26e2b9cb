"""The whole graph: inputs, views, fusion and calibration."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from oodit.errors import InputError
from oodit.export.checking import check_graph
from oodit.export.converters import encode_graph, graph_inputs, has_converter, score_graph
from oodit.export.graphs.builder import OUTPUTS, Graph
from oodit.export.inputs import describe_inputs
from oodit.export.patches import patch_distances
from oodit.files import replacing
from oodit.methods.part import PartRegistry
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.model.maps import patch_view
from oodit.model.model import Model
from oodit.numerics.pixels import interpolation_matrix


def write_onnx(model: Model, alpha: float, path: Path) -> None:
    """Checks the graph against the model before writing it."""
    graph = _build(model)
    description = (
        f"Takes {describe_inputs(model.kind)}. An input is unknown where p_value <= alpha."
    )
    views = json.dumps([view.name for view in model.ensemble.views])
    exported = graph.as_model(description, {"alpha": str(alpha), "views": views})
    if exported.ByteSize() >= onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            "The graph is over ONNX's limit of 2 GB. Lower max_reference in the views."
        )
    content = exported.SerializeToString()
    check_graph(model, content, graph.inputs, alpha)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def exportable(registry: PartRegistry[Any]) -> list[str]:
    return [name for name, part in registry.available().items() if has_converter(part)]


def _refuse_unsupported(model: Model) -> None:
    parts = (part for part in model.ensemble.parts() if part is not model.outside)
    if refused := [part.spec for part in parts if not has_converter(type(part))]:
        representations = ", ".join(exportable(REPRESENTATIONS))
        raise InputError(
            f"Cannot export {', '.join(dict.fromkeys(refused))}. ONNX export covers the "
            f"representations {representations} and the scorers {', '.join(exportable(SCORERS))}."
        )


def _build(model: Model) -> Graph:
    graph, ensemble = Graph(), model.ensemble
    given = graph_inputs(model.kind, graph, ensemble.features)
    _refuse_unsupported(model)
    encodings = {
        key: encode_graph(part, given.of_field(part.column))
        for key, part in ensemble.representations.items()
        if part is not model.outside  # no score depends on it
    }
    scores = [score_graph(view.scorer, encodings[view.key]) for view in ensemble.views]
    score = model.fused(np.column_stack(scores), encodings)[0]
    for name, value in zip(OUTPUTS, [score, model.calibrator.p_values(score)], strict=True):
        shown = value if given.unreadable is None else np.where(given.unreadable, np.nan, value)
        graph.output(name, shown, float, ["batch"])
    scale, view = model.explaining.map_scale, patch_view(ensemble)
    if scale is not None and view is not None:
        size = given.original_shape[1:]
        rows, columns = map(interpolation_matrix, view[1].grid, size)
        grids = scale.apply(patch_distances(view[1], encodings[view[0]]))
        maps = graph.value(rows) @ grids @ graph.value(columns.T)
        graph.output("map", maps, np.float32, ["batch", *size])
    return graph
