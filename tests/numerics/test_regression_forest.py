import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from oodit.core import runtime
from oodit.numerics.forest.regression import RegressionForests, Target


def wavy(rows, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, 4)).astype(np.float32)
    return X, np.sin(2 * X[:, 0]) + (X[:, 1] > 0), random.normal(0, 0.1, rows)


def grown(X, y, is_category=False, features=range(4)):
    random = np.random.default_rng(0)
    bags = [random.permutation(len(X))[: len(X) // 2] for _ in range(30)]
    target = Target(y.astype(np.float32), is_category, np.array(features))
    return RegressionForests.fit(X, [target], bags, 0)


def test_it_predicts_as_well_as_scikit_learns_extra_trees():
    (X, y, noise), (new, truth, _) = wavy(2000, 0), wavy(500, 1)
    forests, gains = grown(X, y + noise)
    ours = forests.summarise(new, np.zeros((500, 1))).mean[:, 0]
    theirs = ExtraTreesRegressor(
        30, min_samples_split=5, max_features=3, bootstrap=True, max_samples=0.5, random_state=0
    )
    theirs.fit(X, y + noise)
    assert np.abs(ours - truth).mean() < 1.5 * np.abs(theirs.predict(new) - truth).mean()
    assert gains[0, :2].sum() > 0.95


def test_the_summary_is_that_of_the_draws():
    X = wavy(300, 0)[0]
    codes = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)
    forests = grown(X, codes, is_category=True)[0]
    draws = forests.sample(X, np.zeros(300, int))
    summary = forests.summarise(X, codes[:, None])
    np.testing.assert_allclose(summary.mean[:, 0], draws.mean(axis=1), atol=1e-6)
    spread = np.abs(draws - draws.mean(axis=1, keepdims=True)).mean(axis=1)
    np.testing.assert_allclose(summary.spread[:, 0], spread, atol=1e-6)
    np.testing.assert_array_equal(summary.matches[:, 0], (draws == codes[:, None]).sum(axis=1))
    assert np.mean(summary.matches > 0.5 * summary.draws) > 0.95
    only_first = np.tile(np.arange(30) == 0, (300, 1))
    first = forests.summarise(X, codes[:, None], only_first)
    np.testing.assert_allclose(first.mean[:, 0], draws[:, :4].mean(axis=1), atol=1e-6)


def test_a_tree_uses_only_its_features_and_keeps_gaps():
    X, y, _ = wavy(300, 0)
    forests = grown(X, np.where(y > 1, np.nan, y - 5), features=[1, 3])[0]
    assert set(forests.feature[forests.child >= 0]) == {1, 3}
    assert np.isnan(forests.draws).mean() == pytest.approx(np.mean(y > 1), abs=0.1)


def test_threads_change_nothing():
    X, y, _ = wavy(300, 0)
    with runtime.using(threads=1):
        alone = grown(X, y)[0]
    np.testing.assert_array_equal(alone.threshold, grown(X, y)[0].threshold)


def test_a_leaf_that_does_not_exist_is_refused():
    X, y, _ = wavy(100, 0)
    forests = grown(X, y)[0]
    forests.draws = forests.draws[:-1]
    with pytest.raises(ValueError, match="outside"):
        forests.after_load()


def test_equal_draws_leave_no_error_of_rounding():
    X, value = wavy(100, 0)[0], np.float32(0.7)
    summary = grown(X, np.full(100, value))[0].summarise(X, np.full((100, 1), value))
    assert (summary.mean == value).all()
    assert not summary.spread.any()
