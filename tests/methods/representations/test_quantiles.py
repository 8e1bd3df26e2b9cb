import numpy as np
import pandas as pd
import pytest
from scipy import stats
from spies import encode

from oodit import Detector


def test_within_the_range_it_is_the_normal_score_of_the_rank():
    X = np.random.default_rng(0).lognormal(size=(2000, 3))
    expected = stats.norm.ppf(stats.rankdata(X, axis=0) / 2001)
    assert np.abs(encode("quantiles", X).latent - expected).mean() < 0.02


def noisy(rows, seed):
    random = np.random.default_rng(seed)
    # About 3.2 standard deviations from 0, noise brings first negatives of its own.
    table = pd.DataFrame(random.normal(3.2, 1, (rows, 120))).add_prefix("noise")
    for number in range(10):
        table[f"page{number}"] = [f"p{page}" for page in random.zipf(2.5, rows)]
    return table.assign(
        amount=random.exponential(10, rows),
        count=random.poisson(2, rows),
        kind=random.choice(["a", "b"], rows),
    )


@pytest.fixture(scope="module")
def beside_noise():
    return Detector(alpha=0.01, calibration_method="split").fit(noisy(3000, 0))


@pytest.mark.parametrize(
    ("column", "value"), [("amount", -0.01), ("count", -1), ("amount", np.nan), ("kind", "c")]
)
def test_what_is_certain_is_flagged_beside_any_noise(beside_noise, column, value):
    results = beside_noise.inspect(noisy(100, 1).assign(**{column: value}))
    assert (results.verdict == "unknown").all()
    assert (results.column == column).mean() > 0.9


def test_the_noise_itself_is_not(beside_noise):
    assert beside_noise.is_outlier(noisy(2000, 2)).mean() < 0.03


@pytest.mark.parametrize("width", [30, 300])
def test_a_first_negative_in_an_array(width):
    X = np.random.default_rng(0).exponential(size=(1100, width))
    X[1000:, 7] = -0.001
    assert Detector(calibration_method="split").fit(X[:1000]).is_outlier(X[1000:]).all()
