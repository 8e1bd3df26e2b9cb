"""Subspaces, whitening and neighbour search. Values are doubles throughout."""

from collections.abc import Sequence

import numpy as np

from oodit.export.graphs.builder import DOUBLE, FLOAT, INT, Value
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import LARGEST
from oodit.numerics.geometry.subspace import Subspace, Whitening
from oodit.numerics.pixels import averaging_matrix


def as_latent(values: Value) -> Value:
    """Rounds to float32 where the library does, so that a forest takes the same branches."""
    return values.clip(-LARGEST, LARGEST).cast(FLOAT).cast(DOUBLE)


def finite(given: Value) -> tuple[Value, Value]:
    """The values with zeros for NaN and infinity, and the rows that held any."""
    bad = given.op("IsNaN") | given.op("IsInf")
    rows = bad.cast(FLOAT).op("Flatten").reduce("Max") > np.float32(0)
    return bad.where(0.0, given.cast(DOUBLE)).clip(-LARGEST, LARGEST), rows


def log_sum_exp(logits: Value) -> Value:
    top = logits.reduce("Max")
    return (logits - top.widened()).op("Exp").reduce("Sum").op("Log") + top


def resized(maps: Value, before: Sequence[int], after: Sequence[int]) -> Value:
    """From one (height, width) to another, by averaging."""
    rows, columns = map(averaging_matrix, before, after)
    return maps.graph.double(rows) @ maps @ maps.graph.double(columns.T)


def unit_rows(values: Value) -> Value:
    return values / values.reduce("SumSquare", keep=True).op("Sqrt").clip(1e-30)


def split(subspace: Subspace, values: Value) -> tuple[Value, Value]:
    centred = values - subspace.centre
    inside = centred @ values.graph.double(subspace.basis)
    outside = centred.reduce("SumSquare") * (1 - 1e-6) - inside.reduce("SumSquare")
    return inside, outside.clip(0).op("Sqrt")


def whiten(whitening: Whitening, values: Value) -> Value:
    centred, (width, rank) = values - whitening.centre, whitening.directions.shape
    if not rank:
        return centred * float(whitening.rest)
    directions = values.graph.double(whitening.directions)
    along = centred @ directions
    if rank == width:
        return along * whitening.factors
    change = (along * (whitening.factors - whitening.rest)) @ directions.op("Transpose")
    return centred * float(whitening.rest) + change


def nearest(neighbours: Neighbours, queries: Value, k: int) -> tuple[Value, Value]:
    graph, k = queries.graph, min(k, len(neighbours.reference))
    if neighbours.norm == "l1":
        return _nearest_l1(neighbours, queries, k)
    centre = neighbours.reference.mean(axis=0, dtype=np.float64)
    stored = graph.double(neighbours.reference)
    centred = stored - centre
    # |q - r|^2 without its |q|^2 picks the neighbours. Their distances are then taken exactly.
    products = (queries - centre) @ (centred * -2.0).op("Transpose")
    indices = (products + centred.reduce("SumSquare")).smallest(k)[1]
    offsets = stored.op("Gather", indices) - queries.widened(1)
    return offsets.reduce("SumSquare").op("Sqrt"), indices


def _nearest_l1(neighbours: Neighbours, queries: Value, k: int) -> tuple[Value, Value]:
    """One query at a time: all at once would take queries x references x width of memory."""
    graph, width = queries.graph, neighbours.reference.shape[1]
    columns, body = graph.constant(np.ascontiguousarray(neighbours.reference.T)), graph.inner()
    query = body.input(body.fresh_name(), FLOAT, [width]).widened()
    distances, indices = (query - columns).op("Abs").reduce("Sum", 0).smallest(k)
    body.output(body.fresh_name(), distances, FLOAT, [k])
    body.output(body.fresh_name(), indices, INT, [k])
    padded = queries.cast(FLOAT).op("Pad", [0, 0, 1, 0])  # Scan fails on an empty batch
    found = graph.several(2, "Scan", padded, body=body, num_scan_inputs=1)
    distances, indices = (each.op("Slice", [0], [-1], [0]) for each in found)
    return distances.cast(DOUBLE), indices
