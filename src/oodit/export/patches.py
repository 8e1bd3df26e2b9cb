"""Converters for the scorers of patches, whose distances are also the map."""

from functools import singledispatch

import numpy as np

from oodit.core import Encoding
from oodit.export.converters import score_graph
from oodit.export.graphs.empty import never_empty
from oodit.export.graphs.value import Traced
from oodit.methods.scorers.base import required
from oodit.methods.scorers.defects import FORGIVEN, PLACE_WEIGHT, WHOLE_WEIGHT, Defects
from oodit.methods.scorers.patches import PatchKnn
from oodit.numerics.byte_products import HIGHEST_WEIGHT
from oodit.numerics.geometry.coreset import UNIT_LENGTH
from oodit.numerics.geometry.layout import Layout, summing


@singledispatch
def patch_distances(scorer: PatchKnn, encoding: Encoding) -> Traced:
    return encoding.shared(scorer, lambda: scorer.blurred(_nearest(scorer, _patches(encoding))))


@score_graph.register
def _patch_knn(scorer: PatchKnn, encoding: Encoding) -> Traced:
    return _highest(patch_distances(scorer, encoding), scorer.top).mean()


@patch_distances.register
def _defects_map(scorer: Defects, encoding: Encoding) -> Traced:
    if scorer.layout is None:
        return _spots(scorer, encoding)
    beyond: Traced = np.maximum(_misplaced(scorer, scorer.layout, encoding), 0)
    by_place = scorer.blurred(beyond.op("Gather", scorer.layout.areas_of(scorer.grid), axis=1))
    return _spots(scorer, encoding) + PLACE_WEIGHT * by_place


@score_graph.register
def _defects(scorer: Defects, encoding: Encoding) -> Traced:
    scores = _highest(_spots(scorer, encoding), scorer.top).mean()
    scores = scores + WHOLE_WEIGHT * np.maximum(scorer.least_cosine - _cosines(scorer, encoding), 0)
    if scorer.layout is None:
        return scores
    beyond = _highest(_misplaced(scorer, scorer.layout, encoding), scorer.layout.top).mean()
    return scores + PLACE_WEIGHT * np.maximum(beyond, 0)


def _patches(encoding: Encoding) -> Traced:
    return required(encoding.patches).astype(np.float32)  # exact: they are whole


def _cosines(scorer: Defects, encoding: Encoding) -> Traced:
    patches, trimmed = never_empty(_patches(encoding))
    rows = patches.op("Reshape", [0, -1, len(scorer.centre)])
    wholes = rows.op("Transpose", perm=[0, 2, 1]).reduce("Sum").astype(float)
    lengths = np.maximum(np.sqrt(wholes.reduce("SumSquare")), 1)
    return trimmed((wholes * scorer.centre).reduce("Sum") / lengths)


def _highest(grids: Traced, count: int) -> Traced:
    return -(-grids.op("Flatten")).smallest(count)[0]


def _nearest(scorer: PatchKnn, patches: Traced) -> Traced:
    """One row of patches is searched at a time, to bound the memory."""
    patches, trimmed = never_empty(patches)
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
    return trimmed(found.op("Reshape", [-1, *scorer.grid])).astype(float) / (2 * UNIT_LENGTH**2)


def _spots(scorer: Defects, encoding: Encoding) -> Traced:
    def search() -> Traced:
        grids = _nearest(scorer, _patches(encoding))
        level = np.minimum(_highest(grids, scorer.above_level).reduce("Min"), scorer.most_level)
        return scorer.blurred(grids - FORGIVEN * level.op("Reshape", [-1, 1, 1]))

    return encoding.shared(scorer, search)


def _misplaced(scorer: Defects, layout: Layout, encoding: Encoding) -> Traced:
    return encoding.shared(layout, lambda: _excess(layout, _patches(encoding), scorer.grid))


def _excess(layout: Layout, patches: Traced, grid: list[int]) -> Traced:
    patches, trimmed = never_empty(patches)
    graph, (around, back) = patches.graph, layout.neighbours
    rows, columns = map(graph.value, map(summing, grid, layout.grid))
    strips = (columns @ patches).op("Reshape", [0, 0, -1])
    areas = (rows @ strips).op("Reshape", [0, len(around), -1])
    known = graph.value(layout.known.reshape(-1, *layout.known.shape[2:])).astype(np.float32)
    lengths = np.sqrt(np.maximum(areas.astype(float).reduce("SumSquare"), 1))
    best = (areas.op("Gather", around, axis=1) @ known).max().astype(float)
    best = best / (UNIT_LENGTH * lengths).op("Gather", around, axis=1)
    nearest = np.minimum(best.op("Flatten").op("Gather", back, axis=1).max(), best.max())
    return trimmed(1 - nearest - layout.margin)
