"""Converters for vectors, images and text, as the inputs of a graph."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from oodit.core import Array, Features, Kind, Records
from oodit.errors import InputError
from oodit.export.converters import GraphBatch, graph_inputs, graph_probes
from oodit.export.graphs.builder import Graph, Port
from oodit.export.graphs.geometry import resized
from oodit.export.graphs.value import Traced
from oodit.kinds.image.kind import ImageKind
from oodit.kinds.image.preparing import in_layout
from oodit.kinds.image.window import FARTHEST
from oodit.kinds.text.kind import TextKind
from oodit.kinds.vector.kind import VectorKind
from oodit.numerics.geometry.scaling import LARGEST, Scaling

#: Of a column that is this many times larger than its spread, float32 loses over 1% of the spread.
_BLURRED = 2e5


def _finite(given: Traced, factors: Array | None = None) -> tuple[Traced, Traced]:
    """The values as doubles with zeros for NaN and infinity, and the rows that held any."""
    bad = np.isnan(given) | np.isinf(given)
    rows = np.count_nonzero(bad.op("Flatten"), axis=1) > 0
    values = np.where(bad, 0.0, given.astype(float))
    return (values if factors is None else values * factors).clip(-LARGEST, LARGEST), rows


@graph_inputs.register
def _vectors(kind: VectorKind, graph: Graph, features: Features | None) -> GraphBatch:
    given = graph.input("vectors", np.float32, ["batch", kind.width])
    values, unreadable = _finite(given, kind.factors)
    originals = values if kind.factors is None else values / kind.factors
    return GraphBatch(values, unreadable, originals, (kind.width,))


@graph_probes.register
def _vector_probes(
    kind: VectorKind, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
) -> tuple[dict[str, Array], Records]:
    """It refuses a column that the graph cannot take well."""
    rows = random.random((count, kind.width))
    if scaling is None:
        rows *= 255 if kind.scale == "bytes" else 1
    else:
        centre, scale = scaling
        rows = centre + 2 * rows * scale
        if len(blurred := np.flatnonzero(_BLURRED * scale < np.abs(centre))):
            raise InputError(
                f"A graph of vectors takes float32, which blurs column {blurred[0]}: it varies by "
                f"{scale[blurred[0]]:.3g} about {centre[blurred[0]]:.3g}. Centre that column, or "
                "fit on a table, whose graph takes such a column as float64."
            )
        rows = rows if kind.factors is None else rows / kind.factors
    rows = rows.astype(np.float32)
    return {ports[0].name: rows}, Records(rows)


@graph_inputs.register
def _images(kind: ImageKind, graph: Graph, features: Features | None) -> GraphBatch:
    shape: list[int | str] = ["batch", *kind.size, kind.channels]
    given = graph.input("images", np.float32 if kind.floats else np.uint8, shape)
    given = given.astype(np.float32).op("Transpose", perm=[0, 3, 1, 2])
    pixels, unreadable = _finite(given if kind.floats else given.op("Div", np.float32(255)))
    shown = pixels
    if (window := kind.window) is not None:
        low, width = float(np.float32(window[0])), window[1] - window[0]
        shown = ((pixels - low) / width).clip(-FARTHEST, FARTHEST)
    small = pixels if kind.keeps_scale else shown
    if kind.working_size != kind.size:
        small = resized(small, kind.size, kind.working_size)
    return GraphBatch(small, unreadable, shown, (kind.channels, *kind.size))


@graph_probes.register
def _image_probes(
    kind: ImageKind, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
) -> tuple[dict[str, Array], Records]:
    shares = random.random((count, *kind.size, kind.channels))
    low, high = kind.window or (0, 1)
    floats = (low + (high - low) * shares).astype(np.float32)
    images = floats if kind.floats else (256 * shares).astype(np.uint8)
    laid_out = images
    if kind.array_shape is not None:
        laid_out = in_layout(np.moveaxis(images, 3, 1), (count, *kind.array_shape))
    return {ports[0].name: images}, Records(laid_out)


@graph_inputs.register
def _text(kind: TextKind, graph: Graph, features: Features | None) -> GraphBatch:
    raise InputError("Cannot export a model of text: ONNX holds no tokenizer.")


def describe_inputs(kind: Kind) -> str:
    if isinstance(kind, ImageKind) and kind.floats and kind.unit_range:
        is_unit = all(0 <= end <= 1 for end in kind.window or ())
        return kind.describe() + ", from 0 to 1" * is_unit
    return kind.describe()
