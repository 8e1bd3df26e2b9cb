import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from oodit.pipeline.duplicates import row_digests, sample_of_unique, without_copies

ROWS = np.random.default_rng(0).normal(size=(200, 3))


def kept(values):
    return values[without_copies(values, row_digests(values))]


@given(arrays(np.float32, (25, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.5])))
def test_digests_are_equal_exactly_where_rows_are(values):
    digests = row_digests(values)
    np.testing.assert_array_equal(digests[:, None] == digests, (values[:, None] == values).all(2))
    np.testing.assert_array_equal(row_digests(values.astype(np.float64)), digests)


def test_copies_go_and_the_first_of_each_stays_in_order():
    np.testing.assert_array_equal(kept(np.tile(ROWS, (4, 1))), ROWS)
    np.testing.assert_array_equal(kept(ROWS), ROWS)


def test_a_copied_set_keeps_its_natural_repeats():
    natural = np.vstack([ROWS, np.zeros((30, 3))])
    np.testing.assert_array_equal(kept(np.tile(natural, (3, 1))), natural)


def test_only_rows_that_occur_once_identify_the_training_data():
    assert list(sample_of_unique(np.array([9, 5, 5, 2]))) == [2, 9]
    assert not len(sample_of_unique(np.array([9, 5, 5, 5])))
