"""Images as the input of an ONNX graph."""

import numpy as np

from oodit.data.batch import GraphBatch
from oodit.data.image.window import FARTHEST, Window
from oodit.numerics.graphs.builder import (
    BYTE,
    FLOAT,
    Graph,
    Value,
)
from oodit.numerics.graphs.geometry import finite, resized


def image_input(graph: Graph, channels: int, size: list[int], floats: bool) -> Value:
    """With the channels first, in shares of white."""
    given = graph.input("images", FLOAT if floats else BYTE, ["batch", *size, channels])
    pixels = given.cast(FLOAT).op("Transpose", perm=[0, 3, 1, 2])
    return pixels if floats else pixels / np.float32(255)


def image_batch(
    given: Value,
    channels: int,
    size: list[int],
    working_size: list[int],
    window: Window | None,
    keeps_scale: bool,
) -> GraphBatch:
    pixels, unreadable = finite(given)
    shown = pixels
    if window is not None:
        low, width = float(np.float32(window[0])), window[1] - window[0]
        shown = ((pixels - low) / width).clip(-FARTHEST, FARTHEST)
    small = pixels if keeps_scale else shown
    if working_size != size:
        small = resized(small, size, working_size)
    return GraphBatch(small, unreadable, shown, (channels, *size))
