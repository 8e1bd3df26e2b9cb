"""Converters for the scorers of patches, whose distances are also the map."""

from functools import singledispatch

import numpy as np

from oodit.core import Array, Encoding
from oodit.export.converters import score_graph
from oodit.export.graphs.value import Traced
from oodit.methods.scorers.base import required
from oodit.methods.scorers.defects import FORGIVEN, Defects
from oodit.methods.scorers.patches import PatchKnn, blurring
from oodit.numerics.byte_products import HIGHEST_WEIGHT
from oodit.numerics.geometry.coreset import UNIT_LENGTH
from oodit.numerics.geometry.layout import Layout, areas_along


def patch_distances(scorer: PatchKnn, encoding: Encoding) -> Traced:
    def search() -> Traced:
        patches: Traced = required(encoding.patches).astype(np.float32)  # exact: they are whole
        rows, columns = map(blurring, scorer.grid)
        return rows @ _unblurred(scorer, patches) @ columns

    return encoding.shared(scorer, search)


@score_graph.register
def _patch_knn(scorer: PatchKnn, encoding: Encoding) -> Traced:
    return _highest(patch_distances(scorer, encoding), scorer.top).mean()


def _highest(grids: Traced, count: int) -> Traced:
    return -(-grids.op("Flatten")).smallest(count)[0]


@singledispatch
def _unblurred(scorer: PatchKnn, patches: Traced) -> Traced:
    """One row of patches is searched at a time, to bound the memory."""
    graph, bank, columns = patches.graph, scorer.bank, scorer.grid[1]
    body = graph.inner()
    row = body.input(body.fresh_name(), np.float32, [columns, bank.shape[1]])
    if np.abs(bank.astype(int)).max() <= HIGHEST_WEIGHT:
        levels = row.op("Add", np.float32(128)).astype(np.uint8)
        products = levels.op("MatMulInteger", bank.T, np.uint8(128)).astype(np.float32)
    else:
        products = row @ body.value(bank.T).astype(np.float32)
    own = body.value(np.square(bank, dtype=np.float32).sum(axis=1))
    squares = row.reduce("SumSquare") - (products + products - own).max()
    body.output(body.fresh_name(), squares, np.float32, [columns])
    rows = patches.op("Reshape", [-1, columns, bank.shape[1]])
    found = rows.op("Scan", body=body.as_proto(), num_scan_inputs=1)
    return found.op("Reshape", [-1, *scorer.grid]).astype(float) / (2 * UNIT_LENGTH**2)


@_unblurred.register
def _defects(scorer: Defects, patches: Traced) -> Traced:
    grids = _unblurred.dispatch(PatchKnn)(scorer, patches)
    level = np.minimum(_highest(grids, scorer.above_level).reduce("Min"), scorer.most_level)
    grids = grids - FORGIVEN * level.op("Reshape", [-1, 1, 1])
    return grids if scorer.layout is None else grids + _excess(scorer.layout, patches, scorer.grid)


def _excess(layout: Layout, patches: Traced, grid: list[int]) -> Traced:
    def summing(areas: Array) -> Traced:
        return graph.value(np.eye(areas[-1] + 1, dtype=np.float32)[areas].T)

    graph, (around, back) = patches.graph, layout.neighbours
    rows, columns = map(areas_along, grid, layout.grid)
    strips = (summing(columns) @ patches).op("Reshape", [0, 0, -1])
    areas = (summing(rows) @ strips).op("Reshape", [0, len(around), -1])
    known = graph.value(layout.known.reshape(-1, *layout.known.shape[2:])).astype(np.float32)
    lengths = np.sqrt(np.maximum(areas.astype(float).reduce("SumSquare"), 1))
    best = (areas.op("Gather", around, axis=1) @ known).max().astype(float)
    best = best / (UNIT_LENGTH * lengths).op("Gather", around, axis=1)
    nearest = np.minimum(best.op("Flatten").op("Gather", back, axis=1).max(), best.max())
    beyond: Traced = np.maximum(1 - nearest - layout.margin, 0)
    return beyond.op("Gather", rows[:, None] * layout.grid[1] + columns, axis=1)
