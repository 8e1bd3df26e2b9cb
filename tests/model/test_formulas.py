import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from oodit.model.digests import row_digests, sample_of_unique


@given(arrays(np.float32, (25, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.5])))
def test_digests_are_equal_exactly_where_rows_are(values):
    digests = row_digests(values)
    np.testing.assert_array_equal(digests[:, None] == digests, (values[:, None] == values).all(2))
    np.testing.assert_array_equal(row_digests(values.astype(np.float64)), digests)


def test_only_rows_that_occur_once_identify_the_training_data():
    assert list(sample_of_unique(np.array([9, 5, 5, 2]))) == [2, 9]
    assert not len(sample_of_unique(np.array([9, 5, 5, 5])))
