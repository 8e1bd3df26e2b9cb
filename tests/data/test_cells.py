import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oodit.data.cells import read_numbers


@given(st.floats(-1e9, 1e9))
def test_numbers_survive_their_local_spelling(value):
    english = f"{value:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    for cells, mark in [
        ([english, f"${english}"], "."),
        ([german, german.replace(".", "\u00a0") + " €"], ","),
    ]:
        np.testing.assert_array_equal(
            read_numbers(np.array(cells, object), mark), float(f"{value:.2f}")
        )
