"""A table's columns as the inputs of an ONNX graph."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from oodit.core import Array, Records
from oodit.core.cells import MISSING_WORDS, WORD, object_array
from oodit.export.converters import GraphBatch, graph_inputs, graph_probes
from oodit.export.graphs.builder import (
    DOUBLE,
    FLOAT,
    INT,
    NUMPY_TYPES,
    OUTPUTS,
    STRING,
    Graph,
    Port,
    Value,
    side_by_side,
)
from oodit.export.graphs.geometry import as_latent
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import UNSEEN, CategoryColumn
from oodit.kinds.table.columns.content import ContentColumn
from oodit.kinds.table.columns.time import DateColumn, TimeColumn
from oodit.kinds.table.features import TableFeatures
from oodit.kinds.table.kind import TableKind
from oodit.numerics.geometry.scaling import LARGEST, Scaling
from oodit.sources.parsing.times import DAY


def _by_input(columns: list[Column]) -> dict[str, Column]:
    """By the name of their input. ONNX lets no input share an output's name."""
    taken = {*OUTPUTS, *(column.name for column in columns)}
    named = {}
    for column in columns:
        name = column.name
        while column.name in OUTPUTS and name in taken:
            name += "_"
        named[name] = column
    return named


def _codes(column: CategoryColumn, graph: Graph, name: str) -> Value:
    """The graph cannot normalise a string, so it lists the spellings of each category."""
    spellings = [*column.categories, *column.spellings, *MISSING_WORDS, "yes", "no", "1", "0"]
    for digits in filter(str.isdigit, column.categories):
        padded = (digits.zfill(width) for width in range(len(digits) + 1, 13))
        spellings += [f"{digits}.0", *padded]
    codes = {text: column.code(text) for text in sorted(spellings)}
    encoded = graph.input(name, STRING, ["batch"]).op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=UNSEEN,
    )
    return encoded.cast(INT)


def _cells(column: Column, graph: Graph, name: str, needs_float64: bool) -> Value:
    """Declare the input, and do to it what `Column.read` does."""
    if isinstance(column, CategoryColumn):
        return _codes(column, graph, name)
    dtype = DOUBLE if needs_float64 or isinstance(column, DateColumn) else FLOAT
    given = graph.input(name, dtype, ["batch"]).cast(DOUBLE)
    if isinstance(column, TimeColumn):
        return (given < column.start).where(given + float(DAY), given) - column.start
    return given


@graph_inputs.register
def _table(kind: TableKind, graph: Graph, features: TableFeatures) -> GraphBatch:
    """Mirrors `TableFeatures.apply`."""
    columns = kind.columns
    places = {column: place for place, column in enumerate(features.ordered)}
    cells, fields = [], {}
    for number, (name, column) in enumerate(_by_input(columns).items()):
        if isinstance(column, ContentColumn):
            fields[column.name] = _field_inputs(graph, name, column)
            cells.append(_whether_readable(fields[column.name]))
        else:
            needs_float64 = number in places and bool(features.needs_float64[places[number]])
            cells.append(_cells(column, graph, name, needs_float64))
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
        return graph_inputs(column.kind, graph, None)


def _whether_readable(field: GraphBatch) -> Value:
    assert field.unreadable is not None
    return field.unreadable.where(WORD, 0.0)


@graph_probes.register
def _table_probes(
    kind: TableKind, ports: Sequence[Port], scaling: Scaling, count: int, random: Generator
) -> tuple[dict[str, Array], Records]:
    spread = random.normal(size=(count, len(scaling.scale))) * scaling.scale
    numbers = iter((scaling.centre + spread).T)
    feed: dict[str, Array] = {}
    cells = {}
    for column, port in zip(kind.columns, ports, strict=True):
        drawn = random.choice(column.vocabulary, count) if column.vocabulary else next(numbers)
        if isinstance(column, ContentColumn):
            given, records = graph_probes(column.kind, [port], None, count, random)
            feed |= given
            cells[column.name] = object_array(records.items)
            continue
        if isinstance(column, TimeColumn):
            drawn = (drawn + column.start) % DAY
        cells[column.name] = feed[port.name] = drawn.astype(NUMPY_TYPES[port.dtype])
        if isinstance(column, TimeColumn):
            cells[column.name] = (feed[port.name] * 1e6).astype("timedelta64[us]")
        elif isinstance(column, DateColumn):
            cells[column.name] = (feed[port.name] * 864e8).astype("datetime64[us]")
    return feed, Records(cells)
