import numpy as np

import oodit


def test_overlap_is_aleatoric_and_ambiguous():
    random = np.random.default_rng(0)
    y = random.integers(2, size=2000)
    X = random.normal(size=(2000, 2)) + np.outer(3 * y - 1.5, [1, 0])
    line = np.linspace(-1, 1, 30)
    detector = oodit.Detector(["raw:knn"]).fit(X, y)
    middle, side = (detector.inspect(np.column_stack([0 * line + x, line])) for x in (0, 2.5))
    assert middle.aleatoric.mean() > 0.45 > 0.05 > side.aleatoric.mean()
    assert (middle.verdict == "ambiguous").mean() > 0.8
    assert set(side.verdict) == {"known"}
    table = detector.inspect(X + 1e-3 * random.normal(size=X.shape))
    wrong = (table.prediction != y).groupby(table.verdict).mean()
    assert wrong["ambiguous"] > 5 * wrong["known"]
