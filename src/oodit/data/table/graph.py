"""A table's columns as the inputs of an ONNX graph."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from oodit.arrays import Array
from oodit.data.batch import GraphBatch
from oodit.data.cells import WORD, object_array
from oodit.data.source import Records
from oodit.data.table.columns.base import Column
from oodit.data.table.columns.content import ContentColumn
from oodit.data.table.features import TableFeatures
from oodit.numerics.geometry.scaling import LARGEST, Scaling
from oodit.numerics.graphs.builder import (
    DOUBLE,
    NUMPY_TYPES,
    OUTPUTS,
    Graph,
    Port,
    Value,
    side_by_side,
)
from oodit.numerics.graphs.geometry import as_latent


def column_inputs(columns: list[Column]) -> dict[str, Column]:
    """By the name of their input. ONNX lets no input share an output's name."""
    taken = {*OUTPUTS, *(column.name for column in columns)}
    named = {}
    for column in columns:
        name = column.name
        while column.name in OUTPUTS and name in taken:
            name += "_"
        named[name] = column
    return named


def table_inputs(graph: Graph, columns: list[Column], features: TableFeatures) -> GraphBatch:
    """Mirrors `TableFeatures.apply`."""
    places = {column: place for place, column in enumerate(features.ordered)}
    cells, fields = [], {}
    for number, (name, column) in enumerate(column_inputs(columns).items()):
        if isinstance(column, ContentColumn):
            fields[column.name] = _field_inputs(graph, name, column)
            cells.append(_whether_readable(fields[column.name]))
        else:
            needs_float64 = number in places and bool(features.needs_float64[places[number]])
            cells.append(column.graph_input(graph, name, needs_float64))
    blocks, never = [], cells[0].zeros(DOUBLE).widened()
    if places:
        numbers = side_by_side([cells[number].widened() for number in places])
        word = numbers.op("IsInf")
        absent, varies, gappy = (
            numbers.op("IsNaN") | word,
            features.scale > 0,
            features.missing_weight > 0,
        )
        kept = graph.op("Where", features.needs_float64, numbers, as_latent(numbers))
        offset = absent.where(0.0, kept.clip(-LARGEST, LARGEST) - features.centre)
        changed = (offset.op("Abs") > 1e-6 * np.abs(features.centre)) & ~varies
        odd = changed | (absent & ~gappy) | (word & ~features.had_words)
        never = odd.cast(DOUBLE).reduce("Sum", keep=True)
        for block, used in (
            (offset / np.where(varies, features.scale, 1), varies),
            (absent.cast(DOUBLE) * features.missing_weight, gappy),
        ):
            blocks += [block.op("Gather", np.flatnonzero(used), axis=1)] if used.any() else []
    blocks += _category_blocks(features, [cells[number] for number in features.categorical])
    values = side_by_side([*blocks, never.op("Sqrt") * features.novelty])
    originals = side_by_side([cell.cast(DOUBLE).widened() for cell in cells])
    return GraphBatch(as_latent(values), None, originals, (len(columns),), fields, originals)


def _category_blocks(features: TableFeatures, columns: list[Value]) -> list[Value]:
    blocks = []
    for codes, axes, weights in zip(columns, features.axes, features.weights, strict=True):
        axis, weight = (
            codes.graph.op("Gather", table, codes).widened() for table in (axes, weights)
        )
        width = features.shared_axes or axes[-1] + 1
        blocks.append(axis.op("Equal", np.arange(width)).cast(DOUBLE) * weight)
    return [blocks[0].op("Sum", *blocks[1:])] if features.shared_axes else blocks


def _field_inputs(graph: Graph, name: str, column: ContentColumn) -> GraphBatch:
    with graph.naming_inputs(name):
        return column.schema.graph_inputs(graph, None)


def _whether_readable(field: GraphBatch) -> Value:
    assert field.unreadable is not None
    return field.unreadable.where(WORD, 0.0)


def probe_rows(
    columns: list[Column], ports: Sequence[Port], scaling: Scaling, count: int, random: Generator
) -> tuple[dict[str, Array], Records]:
    spread = random.normal(size=(count, len(scaling.scale))) * scaling.scale
    numbers = iter((scaling.centre + spread).T)
    feed: dict[str, Array] = {}
    cells = {}
    for column, port in zip(columns, ports, strict=True):
        drawn = random.choice(column.vocabulary, count) if column.vocabulary else next(numbers)
        if isinstance(column, ContentColumn):
            given, records = column.schema.graph_probes([port], None, count, random)
            feed |= given
            cells[column.name] = object_array(records.items)
        else:
            feed[port.name] = column.probe_input(drawn).astype(NUMPY_TYPES[port.dtype])
            cells[column.name] = column.probe_cells(feed[port.name])
    return feed, Records(cells)
