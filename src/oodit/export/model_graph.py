"""The whole graph: inputs, views, fusion and calibration."""

import json
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx

from oodit.calibration.conformal import FixedCalibrator
from oodit.errors import InputError
from oodit.export.checking import check_graph
from oodit.export.converters import (
    GraphEncoding,
    encode_graph,
    graph_inputs,
    has_converter,
    score_graph,
)
from oodit.export.distances import nearest_classes, nearest_known, patch_distances, placed
from oodit.export.graphs import geometry as graphs
from oodit.export.graphs.builder import DOUBLE, FLOAT, INT, OUTPUTS, Graph, Value, side_by_side
from oodit.export.inputs import describe_inputs
from oodit.export.protobuf import as_model
from oodit.files import replacing
from oodit.methods.part import PartRegistry
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.model.additions.additions import Additions
from oodit.model.additions.false_alarms import FULL_LEAD
from oodit.model.additions.spaces import NEIGHBOURS, TINY
from oodit.model.fusion import EvidenceCurve, Fusion
from oodit.model.maps import patch_view
from oodit.model.model import Model
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.pixels import interpolation_matrix


def write_onnx(model: Model, alpha: float, path: Path) -> None:
    """Checks the graph against the model before writing it."""
    graph = _build(model)
    description = (
        f"Takes {describe_inputs(model.kind)}. An input is unknown where p_value <= alpha."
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


def exportable(registry: PartRegistry[Any]) -> list[str]:
    return [name for name, part in registry.available().items() if has_converter(part)]


def _refuse_unsupported(model: Model) -> None:
    if refused := [part.spec for part in model.ensemble.parts() if not has_converter(type(part))]:
        representations = ", ".join(exportable(REPRESENTATIONS))
        raise InputError(
            f"Cannot export {', '.join(dict.fromkeys(refused))}. ONNX export covers the "
            f"representations {representations} and the scorers {', '.join(exportable(SCORERS))}."
        )


def _build(model: Model) -> Graph:
    graph = Graph()
    ensemble = model.ensemble
    given = graph_inputs(model.kind, graph, ensemble.features)
    _refuse_unsupported(model)
    encodings = {
        key: encode_graph(part, given.of_field(part.column))
        for key, part in ensemble.representations.items()
    }
    scores = [score_graph(view.scorer, encodings[view.key]) for view in ensemble.views]
    fusion, offsets = model.fusion, graph.constant(0.0)
    if fusion.class_offsets is not None and (search := ensemble.first_search()) is not None:
        classes = nearest_classes(search[1], encodings[search[0]])
        offsets = graph.op("Gather", fusion.class_offsets, classes)
    score = fusion.combine(evidence_of(fusion, scores), offsets)
    if model.additions is not None:
        score = with_additions(model.additions, score, encodings)
    ends = [score, _p_values(cast(FixedCalibrator, model.calibrator), score)]
    if given.unreadable is not None:
        ends = [given.unreadable.where(np.nan, value) for value in ends]
    for name, value in zip(OUTPUTS, ends, strict=True):
        graph.output(name, value, DOUBLE, ["batch"])
    if (scale := model.explaining.map_scale) is not None and (
        view := patch_view(ensemble)
    ) is not None:
        size = list(given.original_shape[1:])
        raw = patch_distances(view[1], encodings[view[0]])
        grids = ((raw - scale.usual) / (scale.high - scale.usual)).clip(0)
        rows, columns = map(interpolation_matrix, view[1].grid, size)
        maps = graph.constant(rows) @ grids.cast(FLOAT) @ np.ascontiguousarray(columns.T)
        graph.output("map", maps, FLOAT, ["batch", *size])
    return graph


def _p_values(calibration: FixedCalibrator, scores: Value) -> Value:
    """A binary search for how many bounds lie below each score."""
    count = len(calibration)
    steps = [2**power for power in reversed(range(count.bit_length()))]
    padded = np.pad(calibration.bounds, (1, 2 * steps[0] - 1 - count), constant_values=np.inf)
    bounds = scores.graph.constant(padded)
    below = scores.zeros(INT)
    for step in steps:
        below = below + (bounds.op("Gather", below + step) < scores).cast(INT) * step
    return (count + 1 - below).cast(DOUBLE) / float(count + 1)


def _along(curve: EvidenceCurve, score: Value) -> Value:
    """A piecewise-linear curve is the sum of the stretch covered in each piece, times its slope."""
    lengths = np.append(np.diff(curve.knots), np.inf)
    slopes = np.append(np.diff(curve.evidence) / lengths[:-1], curve.slope)
    covered = (score.widened() - curve.knots).clip(0).op("Min", lengths)
    return (covered * slopes).reduce("Sum") + float(curve.evidence[0])


def evidence_of(fusion: Fusion, scores: list[Value]) -> Value:
    if not fusion.curves:
        return scores[0].widened()
    pairs = zip(fusion.curves, scores, strict=True)
    return side_by_side([_along(curve, score).widened() for curve, score in pairs]) * fusion.trust


def with_additions(
    additions: Additions, score: Value, encodings: dict[str, GraphEncoding]
) -> Value:
    spaces = additions.spaces
    points = [placed(each.reference, encodings[each.key].latent) for each in spaces]
    to_known = [
        nearest_known(each.reference, encodings[each.key], each.depth)[0] for each in spaces
    ]

    def means(distances: list[Value]) -> Value:
        return side_by_side([each.reduce("Mean", keep=True) for each in distances])

    def distances_to(searches: list[Neighbours]) -> Value:
        pairs = zip(searches, points, strict=True)
        return means([graphs.nearest(search, each, NEIGHBOURS)[0] for search, each in pairs])

    if (bad := additions.bad_examples) is not None:
        ratios = (means(to_known) + bad.softening) / (distances_to(bad.examples) + bad.softening)
        along = [each @ way[:, None] for each, way in zip(points, bad.directions, strict=True)]
        features = side_by_side([ratios.op("Log"), *along])
        score = score.op("Max", _along(bad.curve, (features * bad.weights).reduce("Sum")))
    if (alarms := additions.false_alarms) is not None:
        distance, place = (v.last_column() for v in graphs.nearest(alarms.neighbours, points[0], 1))
        nearest = to_known[0].columns(0, 1).last_column()
        lead = ((nearest - distance + TINY) / (nearest * FULL_LEAD + TINY)).clip(0, 1)
        discount = score.graph.op("Gather", alarms.discounts, place)
        score = score - lead * discount * (score - alarms.floor).clip(0)
    for added in additions.classes:
        own = (distances_to(added.members) * added.weights).reduce("Sum")
        score = score.op("Min", _along(added.curve, own))
    return score
