import numpy as np

from oodit.model.fusion import Fusion


def test_one_certain_view_is_not_drowned_and_ranking_goes_on():
    fusion = Fusion.fit(np.random.default_rng(0).normal(size=(2000, 5)), np.ones(5))
    certain, more, all_mild = fusion.apply(
        np.array([[5, -3, -3, -3, -3], [50, -3, -3, -3, -3], [1.0] * 5])
    )
    assert more > certain > 2 * all_mild
    np.testing.assert_allclose(fusion.evidence(np.full((1, 5), 1.645)), -np.log(0.05), rtol=0.07)
