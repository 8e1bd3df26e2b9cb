"""The bound on the false alarms that a model keeps, lowered so that a few updates reach it."""

import pytest
from samples import blobs

from oodit import Detector
from oodit.model.additions import false_alarms


@pytest.mark.slow
def test_the_reference_stays_bounded(monkeypatch):
    monkeypatch.setattr(false_alarms, "MOST_FALSE_ALARMS", 30)
    detector = Detector().fit(*blobs(1000))
    for seed in range(1, 5):
        seen = blobs(300, seed=seed)[0]
        detector.update(last := seen[detector.is_outlier(seen)])
    added = detector.info()["added"]
    assert added["n_known"] > added["n_false_alarms"] == 30
    assert not detector.is_outlier(last).any()
