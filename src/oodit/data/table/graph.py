"""A table's columns as the inputs of an ONNX graph."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from oodit.arrays import Array
from oodit.data.batch import GraphBatch
from oodit.data.cells import MISSING_WORDS, category
from oodit.data.source import Records
from oodit.data.table.columns import UNSEEN, Column
from oodit.data.table.features import TableFeatures
from oodit.numerics.geometry.scaling import LARGEST, Scaling
from oodit.numerics.graphs.builder import (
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
    cells = []
    for number, (name, column) in enumerate(column_inputs(columns).items()):
        if not column.is_ordered:
            cells.append(_codes(graph.input(name, STRING, ["batch"]), column))
            continue
        fine = column.type == "date" or features.needs_float64[places[number]]
        cells.append(graph.input(name, DOUBLE if fine else FLOAT, ["batch"]).cast(DOUBLE))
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
    for number, axes, weights in zip(
        features.categorical, features.axes, features.weights, strict=True
    ):
        axis, weight = (
            graph.op("Gather", table, cells[number]).widened() for table in (axes, weights)
        )
        blocks.append(axis.op("Equal", np.arange(axes[-1] + 1)).cast(DOUBLE) * weight)
    return GraphBatch(as_latent(side_by_side([*blocks, never.op("Sqrt") * features.novelty])))


def _codes(texts: Value, column: Column) -> Value:
    """The graph cannot normalise a string, so it lists the spellings of each category instead."""
    spellings = [*column.categories, *column.spellings, *MISSING_WORDS, "yes", "no", "1", "0"]
    for digits in filter(str.isdigit, column.categories):
        spellings += [f"{digits}.0", *(digits.zfill(width) for width in range(len(digits) + 1, 13))]
    codes = {text: column.codes.get(category(text), UNSEEN) for text in sorted(spellings)}
    encoded = texts.op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=UNSEEN,
    )
    return encoded.cast(INT)


def probe_rows(
    columns: list[Column], ports: Sequence[Port], scaling: Scaling, count: int, random: Generator
) -> tuple[dict[str, Array], Records]:
    spread = random.normal(size=(count, len(scaling.scale))) * scaling.scale
    numbers = iter((scaling.centre + spread).T)
    feed, cells = {}, {}
    for column, port in zip(columns, ports, strict=True):
        drawn = next(numbers) if column.is_ordered else random.choice(column.categories, count)
        feed[port.name] = cells[column.name] = drawn.astype(NUMPY_TYPES[port.dtype])
        if column.type == "date":
            cells[column.name] = (drawn * 864e8).astype("datetime64[us]")
    return feed, Records(cells)
