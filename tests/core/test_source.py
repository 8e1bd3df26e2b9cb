import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oodit.core import Source
from oodit.core.records import sliced


@given(st.sets(st.integers(0, 29)), st.integers(1, 9))
def test_chosen_rows_keep_their_numbers(rows, size):
    values, rows = 10 * np.arange(30), np.array(sorted(rows), int)
    chunks = list(Source("", "vectors", lambda: sliced(values, size)).only(rows).chunks())
    assert [id_ for chunk in chunks for id_ in chunk.ids] == list(rows)
    assert [item for chunk in chunks for item in chunk.items] == list(10 * rows)
