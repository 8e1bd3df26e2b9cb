"""Piecewise-linear curves, by a binary search in every column at once."""

import numpy as np

from oodit.numerics.curves import Curves
from oodit.numerics.graphs.builder import INT, Value


def apply_curves(curves: Curves, values: Value) -> Value:
    """Mirrors `Curves.apply`, for values without NaN."""
    graph, first, last = values.graph, curves.starts[:-1], curves.starts[1:] - 1
    knots, heights = graph.constant(curves.knots), graph.double(curves.heights)
    values = values.op("Max", curves.knots[first]).op("Min", curves.knots[last])
    low = values.zeros(INT) + first
    for power in reversed(range(int(np.max(last - first)).bit_length())):
        tried = (low + 2**power).op("Min", last)
        low = (knots.op("Gather", tried) > values).where(low, tried)
    high = (low + 1).op("Min", last)
    start, bottom = knots.op("Gather", low), heights.op("Gather", low)
    share = (values - start) / (knots.op("Gather", high) - start).clip(1e-300)
    return bottom + share * (heights.op("Gather", high) - bottom)
