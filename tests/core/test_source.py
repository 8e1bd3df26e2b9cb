from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oodit.parts import Partition, Records, Source


@given(st.sets(st.integers(0, 29)), st.integers(1, 9), st.booleans())
def test_chosen_rows_keep_their_numbers(rows, size, partitioned):
    values, rows = 10 * np.arange(30), np.array(sorted(rows), int)
    pieces = [Records(values[start : start + size]) for start in range(0, 30, size)]
    partitions = [Partition(partial(iter, pieces))]
    if partitioned:
        partitions = [Partition(partial(iter, [piece]), len(piece)) for piece in pieces]
    chunks = list(Source("", "vectors", partitions).only(rows).chunks())
    assert [id_ for chunk in chunks for id_ in chunk.ids] == list(rows)
    assert [item for chunk in chunks for item in chunk.items] == list(10 * rows)
