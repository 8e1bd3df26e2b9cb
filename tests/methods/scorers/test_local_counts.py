import itertools

import numpy as np
import pytest
from fitted_parts import NEW, scorer
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from oodit.methods.scorers.local_counts import entropy_bounds, support
from oodit.parts import Encoding


@given(st.floats(0, 30), st.floats(0, 30))
def test_relative_likelihood_is_the_supremum(positive, negative):
    chances = np.linspace(1e-9, 1 - 1e-9, 100_001)
    log_likelihood = positive * np.log(chances) + negative * np.log(1 - chances)
    expected = np.minimum(np.exp(log_likelihood - log_likelihood.max()), 2 * chances - 1).max()
    assert support(np.array([positive]), np.array([negative]))[0] == pytest.approx(
        expected, abs=1e-3
    )


def test_credal_bounds():
    lower, upper = scorer("credal").bounds(Encoding(NEW))
    np.testing.assert_allclose(upper[:, 0], 1 - lower[:, 1:].sum(axis=1))
    grid = np.array([(a, b, 200 - a - b) for a in range(201) for b in range(201 - a)]) / 200
    for row, least, greatest in zip(lower, *entropy_bounds(lower), strict=True):
        entropies = stats.entropy(row + (1 - row.sum()) * grid, axis=1)
        assert (least, greatest) == pytest.approx((entropies.min(), entropies.max()), abs=1e-3)


def test_belief_is_dempsters_rule():
    part, encoding = scorer("belief(k=4)", labels=np.arange(200) % 3), Encoding(NEW / 1.2)
    everything = frozenset(range(3))
    for masses, weights, classes in zip(
        part.masses(encoding), *part.weights(encoding), strict=True
    ):
        sources = [
            [(frozenset([c]), 0.95 * w), (everything, 1 - 0.95 * w)]
            for w, c in zip(weights, classes, strict=True)
        ]
        combined = np.zeros(4)
        for choice in itertools.product(*sources):
            if common := frozenset.intersection(*(focal for focal, _ in choice)):
                combined[3 if common == everything else min(common)] += np.prod(
                    [mass for _, mass in choice]
                )
        np.testing.assert_allclose(masses, combined / combined.sum(), atol=1e-12)
        assert masses.sum() == pytest.approx(1)


def test_fuzzy_membership_is_graded():
    X = np.array([[-1], [1], [-1], [1], [3], [5], [3], [5]], np.float32)
    part, new = (
        scorer("fuzzy", X, np.repeat([0, 1], 4)),
        Encoding(np.array([[0], [1], [2], [100]], np.float32)),
    )
    np.testing.assert_allclose(
        part.memberships(new)[:3], [[1, 1 / 17], [1 / 2, 1 / 10], [1 / 5, 1 / 5]], 1e-5
    )
    assert (
        part.predict_classes(new).aleatoric.argmax(),
        part.predict_classes(new).epistemic.argmax(),
    ) == (2, 3)
