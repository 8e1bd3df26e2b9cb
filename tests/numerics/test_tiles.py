import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodit.numerics.backbones.tiles import Tiling, detail_size


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((200, 200), [196, 196]),
        ((900, 900), [448, 448]),
        ((1024, 406), [714, 280]),
        ((3000, 4000), [1204, 1596]),
        ((10, 90_000), [42, 8176]),
    ],
)
def test_a_photo_keeps_its_proportions_and_its_hairlines(size, expected):
    assert detail_size(size, 14) == expected


@given(st.integers(1, 150), st.integers(1, 150))
def test_each_patch_comes_from_well_inside_a_tile(rows, columns):
    tiling, places = Tiling.of(rows, columns), np.arange(rows * columns).reshape(rows, columns, 1)
    np.testing.assert_array_equal(tiling.joined(tiling.tiles(places, 1)), places)
    assert np.prod(tiling.shape) <= 1088
    within = np.unravel_index(tiling.sources % np.prod(tiling.shape), tiling.shape)
    for inner, side, outer, length in zip(
        within, tiling.shape, np.indices((rows, columns)), (rows, columns), strict=True
    ):
        to_edge = np.minimum(np.minimum(outer, length - 1 - outer), 2)
        assert np.all(np.minimum(inner, side - 1 - inner) >= to_edge)
