"""The graph's version of each step in `numerics/formulas.py`. Values are doubles throughout."""

from collections.abc import Sequence

import numpy as np

from oodit.core import Array
from oodit.export.graphs.value import Traced, Value
from oodit.numerics import formulas
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.regions import CANDIDATES, RegionalNeighbours
from oodit.numerics.geometry.scaling import LARGEST
from oodit.numerics.geometry.subspace import Subspace, Whitening
from oodit.numerics.pixels import averaging_matrix

#: A type checker would refuse to register `Value` itself, which is no array.
_TENSOR: Traced = Value
#: The queries of one product, unless that would make more than so many products.
_BLOCK, _MOST_BLOCKS = 128, 128


def resized(maps: Value, before: Sequence[int], after: Sequence[int]) -> Traced:
    """From one (height, width) to another, by averaging."""
    rows, columns = map(averaging_matrix, before, after)
    return rows @ maps @ columns.T


@formulas.as_latent.register(_TENSOR)
def _as_latent(values: Value) -> Traced:
    """Rounds to float32 where the library does, so that a forest takes the same branches."""
    return values.clip(-LARGEST, LARGEST).astype(np.float32).astype(float)


@formulas.log_sum_exp.register(_TENSOR)
def _log_sum_exp(logits: Value) -> Traced:
    top = logits.max()
    return np.log(np.exp(logits - top[:, None]).sum()) + top


@formulas.softmax.register(_TENSOR)
def _softmax(logits: Value) -> Traced:
    return logits.op("Softmax")


@formulas.looked_up.register(_TENSOR)
def _looked_up(places: Value, table: Array) -> Traced:
    stored = places.graph.number(table)
    return stored.at(places) if table.ndim == 1 else stored.op("Gather", places)


@formulas.split.register(_TENSOR)
def _split(values: Value, subspace: Subspace) -> tuple[Traced, Traced]:
    centred = values - subspace.centre
    inside = centred @ subspace.basis
    outside = centred.reduce("SumSquare") * (1 - 1e-6) - inside.reduce("SumSquare")
    return inside, np.sqrt(outside.clip(0))


@formulas.whitened.register(_TENSOR)
def _whitened(values: Value, whitening: Whitening) -> Traced:
    centred, (width, rank) = values - whitening.centre, whitening.directions.shape
    if not rank:
        return centred * whitening.rest
    directions = values.graph.number(whitening.directions)
    along = centred @ directions
    if rank == width:
        return along * whitening.factors
    change = (along * (whitening.factors - whitening.rest)) @ directions.op("Transpose")
    return centred * whitening.rest + change


@formulas.nearest.register(_TENSOR)
def _nearest(queries: Value, among: Neighbours, k: int) -> tuple[Traced, Traced]:
    k = min(k, len(among.reference))
    if among.norm == "l1":
        return _nearest_l1(queries, among, k)
    centre = among.reference.mean(axis=0, dtype=np.float64)
    stored = queries.graph.number(among.reference)
    # |q - r|^2 without its |q|^2 picks the neighbours. Their distances are then taken exactly.
    centred, lifted = stored - centre, (queries - centre).op("Pad", [0, 0, 0, 1], 1.0)
    rows = np.column_stack([centred * -2, centred.reduce("SumSquare")])
    if isinstance(among, RegionalNeighbours):
        regions = _nearest(queries, among.centres, 1)[1][:, 0]
        indices = _lowest_by_group(lifted, rows, min(k, CANDIDATES), regions, among.candidates)
    elif len(among.reference) > _BLOCK:  # so that the products stay in the cache
        count = lifted.op("Shape", end=1).op("Squeeze")
        size = np.maximum(count / np.int64(_MOST_BLOCKS), np.int64(_BLOCK))
        indices = _lowest_by_group(lifted, rows, k, queries.graph.op("Range", 0, count, 1) / size)
    else:
        indices = _lowest(lifted, rows, k)
    return np.linalg.norm(stored.op("Gather", indices) - queries[:, None], axis=2), indices


def _lowest(lifted: Value, rows: Traced, k: int) -> Traced:
    """The places of the `rows` that give each query its lowest products."""
    products = lifted.op("Gemm", rows, transB=1)
    return products.op("ArgMin", axis=1) if k == 1 else products.smallest(k)[1]


def _lowest_by_group(
    lifted: Value, rows: Traced, k: int, groups: Traced, candidates: Array | None = None
) -> Traced:
    """A loop over the groups of queries that occur. Each may have its own `candidates`."""
    graph, body, present = lifted.graph, lifted.graph.inner(), groups.op("Unique")
    step = body.input(body.fresh_name(), np.int64, [])
    goes_on = body.input(body.fresh_name(), bool, [])
    found = body.input(body.fresh_name(), np.int64, ["batch", k])
    group = body.op("Gather", present, step)
    members = body.op("Equal", groups, group).op("NonZero").op("Transpose")
    own = body.op("GatherND", lifted, members)
    if candidates is None:
        chosen = _lowest(own, rows, k)
    else:
        places = body.op("Gather", graph.value(candidates), group).astype(np.int64)
        chosen = places.at(_lowest(own, body.op("Gather", rows, places), k))
    body.output(body.fresh_name(), goes_on, bool, [])
    body.output(body.fresh_name(), found.op("ScatterND", members, chosen), np.int64, ["batch", k])
    empty = groups[:, None].op("Expand", [1, k])
    return graph.op("Loop", present.op("Size"), np.array(True), empty, body=body.as_proto())


def _nearest_l1(queries: Value, among: Neighbours, k: int) -> tuple[Traced, Traced]:
    """One query at a time: all at once would take queries x references x width of memory."""
    graph, width = queries.graph, among.reference.shape[1]
    columns, body = graph.value(among.reference.T), graph.inner()
    query = body.input(body.fresh_name(), np.float32, [width])[:, None]
    distances, indices = abs(query - columns).sum(0).smallest(k)
    body.output(body.fresh_name(), distances, np.float32, [k])
    body.output(body.fresh_name(), indices, np.int64, [k])
    padded = queries.astype(np.float32).op("Pad", [0, 0, 1, 0])  # Scan fails on an empty batch
    found = graph.several(2, "Scan", padded, body=body.as_proto(), num_scan_inputs=1)
    distances, indices = (each.op("Slice", [0], [-1], [0]) for each in found)
    return distances.astype(float), indices
