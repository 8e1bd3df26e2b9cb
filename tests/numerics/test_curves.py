import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oodit.numerics.curves import Curves


@given(st.integers(0, 999), st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_each_column_is_numpys_interpolation(seed, sizes):
    random = np.random.default_rng(seed)
    curves = [(np.sort(random.normal(size=size)), random.normal(size=size)) for size in sizes]
    values = 2 * random.normal(size=(30, len(sizes)))
    values[0] = [knots[-1] for knots, _ in curves]
    expected = [np.interp(column, *curve) for column, curve in zip(values.T, curves, strict=True)]
    np.testing.assert_allclose(Curves.of(curves).apply(values).T, expected, atol=1e-5)
