"""Images as the input of an ONNX graph."""

import numpy as np

from oodit.data.batch import GraphBatch
from oodit.numerics.graphs.builder import (
    BYTE,
    FLOAT,
    Graph,
)
from oodit.numerics.graphs.geometry import finite
from oodit.numerics.pixels import averaging_matrix


def image_inputs(
    graph: Graph, channels: int, size: list[int], working_size: list[int], floats: bool
) -> GraphBatch:
    given = graph.input("images", FLOAT if floats else BYTE, ["batch", *size, channels])
    pixels = given.cast(FLOAT).op("Transpose", perm=[0, 3, 1, 2])
    pixels, unreadable = finite(pixels if floats else pixels / np.float32(255))
    small = pixels
    if working_size != size:
        rows, columns = map(averaging_matrix, size, working_size)
        small = graph.double(rows) @ pixels @ graph.double(columns.T)
    return GraphBatch(small, unreadable, pixels, (channels, *size))
