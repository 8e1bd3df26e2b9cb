"""The graph's inputs, brought to the form that representations read."""

import numpy as np

from oodit.data.batch import GraphBatch
from oodit.data.cells import MISSING_WORDS, category
from oodit.data.image.decoding import averaging_matrix
from oodit.data.image.schema import ImageSchema
from oodit.data.table.columns import UNSEEN, Column
from oodit.data.table.features import TableFeatures
from oodit.data.table.schema import TableSchema
from oodit.data.vector.schema import VectorSchema
from oodit.numerics.geometry.scaling import LARGEST
from oodit.numerics.graphs.builder import (
    BYTE,
    DOUBLE,
    FLOAT,
    INT,
    STRING,
    Graph,
    Value,
    side_by_side,
)
from oodit.numerics.graphs.geometry import as_latent, finite

OUTPUTS = ("score", "p_value")


def vector_inputs(graph: Graph, schema: VectorSchema) -> GraphBatch:
    values, unreadable = finite(graph.input("vectors", FLOAT, ["batch", schema.width]))
    return GraphBatch(values, unreadable)


def image_inputs(graph: Graph, schema: ImageSchema) -> GraphBatch:
    dtype = FLOAT if schema.floats else BYTE
    given = graph.input("images", dtype, ["batch", *schema.size, schema.channels])
    pixels = given.cast(FLOAT).op("Transpose", perm=[0, 3, 1, 2])
    pixels, unreadable = finite(pixels if schema.floats else pixels / np.float32(255))
    small = pixels
    if schema.working_size != schema.size:
        rows, columns = map(averaging_matrix, schema.size, schema.working_size)
        small = graph.double(rows) @ pixels @ graph.double(columns.T)
    return GraphBatch(small, unreadable, pixels, (schema.channels, *schema.size))


def column_inputs(schema: TableSchema) -> dict[str, Column]:
    """By the name of their input. ONNX lets no input share an output's name."""
    taken = {*OUTPUTS, *schema.expected_columns()}
    named = {}
    for column in schema.columns:
        name = column.name
        while column.name in OUTPUTS and name in taken:
            name += "_"
        named[name] = column
    return named


def table_inputs(graph: Graph, schema: TableSchema, features: TableFeatures) -> GraphBatch:
    """Mirrors `TableFeatures.apply`."""
    places = {column: place for place, column in enumerate(features.ordered)}
    cells = []
    for number, (name, column) in enumerate(column_inputs(schema).items()):
        if not column.is_ordered:
            cells.append(_codes(graph.input(name, STRING, ["batch"]), column))
            continue
        fine = column.type == "date" or features.needs_float64[places[number]]
        cells.append(graph.input(name, DOUBLE if fine else FLOAT, ["batch"]).cast(DOUBLE))
    blocks, never = [], cells[0].op("Shape").op("ConstantOfShape").cast(DOUBLE).widened()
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
