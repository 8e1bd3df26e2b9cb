import numpy as np
import pandas as pd
import pytest

from oodit import Detector, OoditWarning
from oodit.numerics.geometry.scaling import Scaling
from oodit.numerics.wild_values import tame_limits


def normal(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 6))


@pytest.mark.parametrize("count", [1, 5, 80])
def test_the_scale_is_that_of_the_other_values(count):
    X = normal(1000)
    X[:count, 0], X[:count, 1] = -9999, 1e6 + np.arange(count)
    centre, scale = Scaling.fit(X)
    np.testing.assert_allclose(scale[:2], X[count:, :2].std(axis=0))
    np.testing.assert_allclose(centre[:2], X[count:, :2].mean(axis=0))
    np.testing.assert_allclose(scale[2:], X[:, 2:].std(axis=0))


def test_long_tails_flags_and_second_populations_are_not_wild():
    random = np.random.default_rng(0)
    columns = [
        *random.lognormal(0, 1, (20, 1000)),
        random.random(1000) < 0.01,
        random.normal(size=1000) + 500 * (random.random(1000) < 0.3),
    ]
    assert np.isinf(tame_limits(np.column_stack(columns))).all()


@pytest.mark.parametrize("count", [1, 50])
@pytest.mark.parametrize("as_table", [True, False])
@pytest.mark.parametrize("views", [None, ["pca(standardise=true,latent_dim=6):mahalanobis"]])
def test_a_marker_blinds_nothing_and_is_named(count, as_table, views):
    form = (lambda x: pd.DataFrame(x).add_prefix("x")) if as_table else np.asarray
    X, odd = normal(1000), normal(200, 1)
    X[:count, 2], odd[:, 2] = -9999, np.resize([-8, 8], 200)
    name = "x2 = -9,999" if as_table else "column 2 = -9999"
    with pytest.warns(OoditWarning) as said:
        detector = Detector(views, calibration_method="split").fit(form(X))
    assert any(f"{name} in {count} row" in str(each.message) for each in said)
    if views is None or count == 1:  # one ellipsoid cannot hold two populations
        assert detector.is_outlier(form(odd)).mean() > 0.9
