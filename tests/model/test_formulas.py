"""The digest of a row, and the fusion of views."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from oodit.model.digests import row_digests, sample_of_unique
from oodit.model.fusion import Fusion


@given(arrays(np.float32, (25, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.5])))
def test_digests_are_equal_exactly_where_rows_are(values):
    digests = row_digests(values)
    np.testing.assert_array_equal(digests[:, None] == digests, (values[:, None] == values).all(2))
    np.testing.assert_array_equal(row_digests(values.astype(np.float64)), digests)


def test_only_rows_that_occur_once_identify_the_training_data():
    assert list(sample_of_unique(np.array([9, 5, 5, 2]))) == [2, 9]
    assert not len(sample_of_unique(np.array([9, 5, 5, 5])))


def test_one_certain_view_is_not_drowned_and_ranking_goes_on():
    fusion = Fusion.fit(np.random.default_rng(0).normal(size=(2000, 5)), np.ones(5))
    certain, more, all_mild = fusion.apply(
        np.array([[5, -3, -3, -3, -3], [50, -3, -3, -3, -3], [1.0] * 5])
    )
    assert more > certain > 2 * all_mild
    np.testing.assert_allclose(fusion.evidence(np.full((1, 5), 1.645)), -np.log(0.05), rtol=0.07)
