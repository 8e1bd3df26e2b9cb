import numpy as np
import pytest
from samples import blobs

import oodit


def test_the_report_does_not_grow_with_the_batch():
    detector = oodit.Detector(["raw:knn"]).fit(*blobs(200))
    small, large, none = (
        oodit.score_report(detector, blobs(rows, seed=1)[0]) for rows in (2000, 40_000, 0)
    )
    assert len(large.to_html()) < 1.1 * len(small.to_html()) < 1e6
    assert "0 of 0" in none.to_html()
    assert large.to_dict()["strangest"][0]["score"] == pytest.approx(
        detector.outlier_score(blobs(40_000, seed=1)[0]).max()
    )


def test_a_clean_batch_is_seldom_called_shifted():
    def shifted(trial):
        detector = oodit.Detector(["raw:knn"], examples=False).fit(
            blobs(100, seed=trial)[0], calibration=blobs(100, seed=100 + trial)[0]
        )
        return oodit.score_report(detector, blobs(3000, seed=200 + trial)[0]).to_dict()["shift"][
            "shifted"
        ]

    assert np.mean([shifted(trial) for trial in range(40)]) <= 0.05
