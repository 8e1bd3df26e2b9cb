"""An empty batch, which onnxruntime's loops do not take."""

from collections.abc import Callable

import numpy as np

from oodit.export.graphs.value import Traced


def never_empty(given: Traced) -> tuple[Traced, Callable[[Traced], Traced]]:
    """A batch of four axes, with one blank input if it had none; and what takes that off again."""
    count = given.op("Shape", end=1)
    missing = count.op("Equal", [0]).astype(np.int64)
    filled = given.op("Pad", missing.op("Mul", [0, 0, 0, 0, 1, 0, 0, 0]))
    return filled, lambda result: result.op("Slice", [0], count, [0])
