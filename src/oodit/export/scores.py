"""From the views' scores to the model's, in a graph: their fusion, and what updates added."""

import numpy as np

from oodit.data.encoding import GraphEncoding
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value, side_by_side
from oodit.pipeline.fusion import EvidenceCurve, Fusion
from oodit.pipeline.updates.additions import Additions
from oodit.pipeline.updates.false_alarms import FULL_LEAD
from oodit.pipeline.updates.spaces import NEIGHBOURS, TINY


def _along(curve: EvidenceCurve, score: Value) -> Value:
    """A piecewise-linear curve is the sum of the stretch covered in each piece, times its slope."""
    lengths = np.append(np.diff(curve.knots), np.inf)
    slopes = np.append(np.diff(curve.evidence) / lengths[:-1], curve.slope)
    covered = (score.widened() - curve.knots).clip(0).op("Min", lengths)
    return (covered * slopes).reduce("Sum") + float(curve.evidence[0])


def fuse(fusion: Fusion, scores: list[Value]) -> Value:
    if not fusion.curves:
        return scores[0]
    pairs = zip(fusion.curves, scores, strict=True)
    evidence = side_by_side([_along(curve, score).widened() for curve, score in pairs])
    return (evidence * fusion.trust).reduce("SumSquare").op("Sqrt")


def with_additions(
    additions: Additions, score: Value, encodings: dict[str, GraphEncoding]
) -> Value:
    spaces = additions.spaces
    points = [each.reference.place_graph(encodings[each.key].latent) for each in spaces]
    to_known = [each.reference.nearest_graph(encodings[each.key], each.depth)[0] for each in spaces]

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
