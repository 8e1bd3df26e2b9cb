import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import oodit


def test_decompose_by_hand():
    found = oodit.decompose([[[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]])
    np.testing.assert_allclose(found.total, np.log(2))
    np.testing.assert_allclose(found.aleatoric, [0, np.log(2)])
    np.testing.assert_allclose(found.epistemic, [np.log(2), 0])
    np.testing.assert_allclose(found.variance, [0.5, 0])


@given(st.integers(1, 6), st.integers(1, 5), st.integers(0, 99))
def test_decompose_follows_the_equations(members, classes, seed):
    p = np.random.default_rng(seed).dirichlet(np.full(classes, 0.3), (members, 7))
    found = oodit.decompose(p)
    np.testing.assert_allclose(found.aleatoric, entropy(p, axis=2).mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(found.total, entropy(p.mean(axis=0), axis=1), atol=1e-12)
    np.testing.assert_allclose(found.variance, p.var(axis=0).sum(axis=1), atol=1e-12)


@pytest.mark.parametrize(
    ("bad", "cause"), [(np.ones((3, 2)), "shape"), (np.ones((2, 2, 2)), "softmax")]
)
def test_decompose_refuses(bad, cause):
    with pytest.raises(oodit.InputError, match=cause):
        oodit.decompose(bad)
