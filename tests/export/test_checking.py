import numpy as np
import pytest

from oodit.calibration.conformal import FixedCalibrator
from oodit.export.checking import share_changed


def test_the_share_of_changed_verdicts_is_that_of_a_simulation():
    random = np.random.default_rng(0)
    calibrator = FixedCalibrator.fit([random.normal(size=5000)], "split")
    scores, gaps = random.normal(size=(2, 400_000)) * [[1], [0.1]]
    changed = (calibrator.p_values(scores) <= 0.05) != (calibrator.p_values(scores + gaps) <= 0.05)
    assert share_changed(calibrator, abs(gaps), 0.05) == pytest.approx(changed.mean(), rel=0.2)
