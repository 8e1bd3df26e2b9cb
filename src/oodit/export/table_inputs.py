"""A table's columns as the inputs of an ONNX graph."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from oodit.core import Array, Records
from oodit.core.cells import MISSING_WORDS, WORD, object_array
from oodit.export.converters import GraphBatch, graph_inputs, graph_probes
from oodit.export.graphs.builder import OUTPUTS, Graph, Port
from oodit.export.graphs.value import Traced
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import UNSEEN, CategoryColumn
from oodit.kinds.table.columns.content import ContentColumn
from oodit.kinds.table.columns.number import NumberColumn
from oodit.kinds.table.columns.ongoing import Ongoing
from oodit.kinds.table.columns.time import DateColumn, TimeColumn
from oodit.kinds.table.features import TableFeatures
from oodit.kinds.table.kind import TableKind
from oodit.numerics.formulas import as_latent, looked_up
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


def _codes(column: CategoryColumn, graph: Graph, name: str) -> Traced:
    """The graph cannot normalise a string, so it lists the spellings of each category."""
    spellings = [*column.categories, *column.spellings, *MISSING_WORDS, "yes", "no", "1", "0"]
    for digits in filter(str.isdigit, column.categories):
        padded = (digits.zfill(width) for width in range(len(digits) + 1, 13))
        spellings += [f"{digits}.0", *padded]
    codes = {text: column.code(text) for text in sorted(spellings)}
    return graph.input(name, object, ["batch"]).op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=UNSEEN,
    )


def _cells(column: Column, graph: Graph, name: str, needs_float64: bool) -> Traced:
    """Declare the input, and do to it what `Column.read` does."""
    if isinstance(column, CategoryColumn):
        return _codes(column, graph, name)
    factor = column.factor if isinstance(column, NumberColumn) else 1
    is_wide = needs_float64 or isinstance(column, DateColumn | Ongoing) or factor != 1
    given = graph.input(name, np.float64 if is_wide else np.float32, ["batch"]).astype(float)
    if factor != 1:
        given = np.where(np.isinf(given), given, (given * factor).clip(-LARGEST, LARGEST))
    if isinstance(column, Ongoing):
        return column.flattened(given)
    if isinstance(column, TimeColumn):
        return np.where(given < column.start, given + DAY, given) - column.start
    return given


@graph_inputs.register
def _table(kind: TableKind, graph: Graph, features: TableFeatures) -> GraphBatch:
    """Mirrors `TableFeatures.apply`."""
    columns = kind.columns
    places = {column: place for place, column in enumerate(features.ordered)}
    cells: list[Traced] = []
    fields = {}
    for number, (name, column) in enumerate(_by_input(columns).items()):
        if isinstance(column, ContentColumn):
            with graph.naming_inputs(name):
                fields[column.name] = graph_inputs(column.kind, graph, None)
            cells.append(np.where(fields[column.name].unreadable, WORD, 0.0))
        else:
            needs_float64 = number in places and bool(features.needs_float64[places[number]])
            cells.append(_cells(column, graph, name, needs_float64))
    blocks, never = [], cells[0].zeros(float)
    if places:
        numbers = np.column_stack([cells[number] for number in places])
        word, varies, gappy = np.isinf(numbers), features.scale > 0, features.missing_weight > 0
        absent = np.isnan(numbers) | word
        kept = np.where(features.needs_float64, numbers, as_latent(numbers))
        offset = np.where(absent, 0.0, kept.clip(-LARGEST, LARGEST) - features.centre)
        changed = (abs(offset) > 1e-6 * np.abs(features.centre)) & ~varies
        odd = changed | (absent & ~gappy) | (word & ~features.had_words)
        never = np.count_nonzero(odd, axis=1)
        scaled: Traced = offset / np.where(varies, features.scale, 1)
        gaps: Traced = absent.astype(float) * features.missing_weight
        for block, used in ((scaled, varies), (gaps, gappy)):
            blocks += [block.op("Gather", np.flatnonzero(used), axis=1)] if used.any() else []
    blocks += _category_blocks(features, [cells[number] for number in features.categorical])
    values = np.column_stack([*blocks, np.sqrt(never) * features.novelty])
    read = np.column_stack([cell.astype(float) for cell in cells])
    return GraphBatch(as_latent(values), None, read / kind.factors, (len(columns),), fields, read)


def _category_blocks(features: TableFeatures, columns: list[Traced]) -> list[Traced]:
    blocks = []
    for codes, axes, weights in zip(columns, features.axes, features.weights, strict=True):
        axis, weight = (looked_up(codes, table)[:, None] for table in (axes, weights))
        width = features.shared_axes or axes[-1] + 1
        blocks.append((axis == np.arange(width)).astype(float) * weight)
    return [sum(blocks[1:], blocks[0])] if features.shared_axes else blocks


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
        elif isinstance(column, NumberColumn):
            drawn = drawn / column.factor
        cells[column.name] = feed[port.name] = drawn.astype(port.dtype)
        if isinstance(column, TimeColumn):
            cells[column.name] = (feed[port.name] * 1e6).astype("timedelta64[us]")
        elif isinstance(column, DateColumn):
            cells[column.name] = (feed[port.name] * 864e8).astype("datetime64[us]")
    return feed, Records(cells)
