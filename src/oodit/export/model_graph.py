"""The whole graph: inputs, views, fusion and calibration."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from oodit.components.representations import REPRESENTATIONS
from oodit.components.scorers import SCORERS
from oodit.data.image.schema import ImageSchema
from oodit.data.table.schema import TableSchema
from oodit.data.vector.schema import VectorSchema
from oodit.errors import InputError
from oodit.export import inputs
from oodit.export.checking import check_graph
from oodit.export.protobuf import as_model
from oodit.files import replacing
from oodit.numerics.graphs.builder import DOUBLE, INT, Graph, Value, side_by_side
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.fusion import Fusion
from oodit.pipeline.model import Model


def write_onnx(model: Model, path: Path, backbone: str | None = None) -> Any:
    """Checks the graph against the model before writing it. Returns a session that runs it."""
    _refuse_unsupported(model)
    model.attach((), backbone)
    exported = _build(model)
    if exported.ByteSize() >= onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            "The graph is over ONNX's limit of 2 GB. Lower max_reference in the views."
        )
    content = exported.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    check_graph(model, session)
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    return session


def _refuse_unsupported(model: Model) -> None:
    schema, ensemble = model.schema, model.ensemble
    refused = [part.spec for part in model.parts() if not part.exportable]
    if schema.kind == "text":
        names = ", ".join(part.name for part in ensemble.representations.values())
        raise InputError(f"Cannot export a model of text ({names}): ONNX holds no tokenizer.")
    if refused:
        representations, scorers = (
            ", ".join(name for name in registry.names() if registry[name].exportable)
            for registry in (REPRESENTATIONS, SCORERS)
        )
        raise InputError(
            f"Cannot export {', '.join(dict.fromkeys(refused))}. ONNX export covers the "
            f"representations {representations} and the scorers {scorers}."
        )


def _build(model: Model) -> Any:
    graph, schema, ensemble = Graph(), model.schema, model.ensemble
    if isinstance(schema, TableSchema) and ensemble.features is not None:
        given = inputs.table_inputs(graph, schema, ensemble.features)
    elif isinstance(schema, ImageSchema):
        given = inputs.image_inputs(graph, schema)
    else:
        assert isinstance(schema, VectorSchema)
        given = inputs.vector_inputs(graph, schema)
    encodings = {key: part.encode_graph(given) for key, part in ensemble.representations.items()}
    scores = [view.scorer.score_graph(encodings[view.key]) for view in ensemble.views]
    score = _fuse(model.fusion, scores)
    ends = [score, _p_values(model.calibration, score)]
    if given.unreadable is not None:
        ends = [given.unreadable.where(np.nan, value) for value in ends]
    floats = isinstance(schema, ImageSchema) and schema.floats and schema.unit_range
    scale = ", from 0 to 1" if floats else ""
    for name, value in zip(inputs.OUTPUTS, ends, strict=True):
        graph.output(name, value, DOUBLE, ["batch"])
    views = json.dumps([view.name for view in ensemble.views])
    description = f"Takes {schema.describe()}{scale}. An input is unknown where p_value <= alpha."
    return as_model(graph, description, {"alpha": str(model.alpha), "views": views})


def _fuse(fusion: Fusion, scores: list[Value]) -> Value:
    if not fusion.curves:
        return scores[0]
    evidence = []
    for curve, score in zip(fusion.curves, scores, strict=True):
        # A piecewise-linear curve is the sum of the stretch covered in each piece, times its slope.
        lengths = np.append(np.diff(curve.knots), np.inf)
        slopes = np.append(np.diff(curve.evidence) / lengths[:-1], curve.slope)
        covered = (score.widened() - curve.knots).clip(0).op("Min", lengths)
        evidence.append((covered * slopes).reduce("Sum", keep=True) + float(curve.evidence[0]))
    return (side_by_side(evidence) * fusion.trust).reduce("SumSquare").op("Sqrt")


def _p_values(calibration: Calibration, scores: Value) -> Value:
    """A binary search for how many bounds lie below each score."""
    count = len(calibration)
    steps = [2**power for power in reversed(range(count.bit_length()))]
    padded = np.pad(calibration.bounds, (1, 2 * steps[0] - 1 - count), constant_values=np.inf)
    bounds, below = (
        scores.graph.constant(padded),
        scores.op("Shape").op("ConstantOfShape").cast(INT),
    )
    for step in steps:
        below = below + (bounds.op("Gather", below + step) < scores).cast(INT) * step
    return (count + 1 - below).cast(DOUBLE) / float(count + 1)
