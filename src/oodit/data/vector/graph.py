"""Vectors as the input of an ONNX graph."""

import numpy as np

from oodit.arrays import Array
from oodit.data.batch import GraphBatch
from oodit.errors import warn
from oodit.numerics.geometry.scaling import Scaling
from oodit.numerics.graphs.builder import FLOAT, Graph
from oodit.numerics.graphs.geometry import finite


def vector_inputs(graph: Graph, width: int) -> GraphBatch:
    values, unreadable = finite(graph.input("vectors", FLOAT, ["batch", width]))
    return GraphBatch(values, unreadable, values, (width,))


def probe_vectors(shares: Array, scaling: Scaling | None, highest: int) -> Array:
    """Plausible rows, from random `shares`. Warns of a column that the graph cannot take well."""
    if scaling is None:
        return (shares * highest).astype(np.float32)
    centre, scale = scaling
    if len(blurred := np.flatnonzero(1e4 * scale < np.abs(centre))):
        warn(
            f"The graph takes float32, which blurs column {blurred[0]}: it varies by "
            f"{scale[blurred[0]]:.3g} about {centre[blurred[0]]:.3g}. Its scores will differ from "
            "those of float64 data. Centre that column, or fit on a table."
        )
    return np.asarray(centre + 2 * shares * scale, np.float32)
