import itertools

import numpy as np
import pytest
from samples import blobs

import oodit


@pytest.mark.slow
def test_the_report_stops_growing_and_says_what_it_leaves_out():
    detector = oodit.Detector(["raw:knn"]).fit(*blobs(200))
    small, large, none = (
        oodit.score_report(detector, blobs(rows, seed=1)[0]) for rows in (100_000, 250_000, 0)
    )
    assert len(large.to_html()) < 1.3 * len(small.to_html()) < 1e7
    assert "holds 100,000 of the 250,000" in large.to_html()
    assert "The table holds" not in small.to_html()
    assert "0 of 0" in none.to_html()
    assert large.to_dict()["strangest"][0]["score"] == pytest.approx(
        detector.outlier_score(blobs(250_000, seed=1)[0]).max()
    )


@pytest.mark.slow
def test_a_clean_batch_is_seldom_called_shifted():
    def shifted(trial):
        detector = oodit.Detector(["raw:knn"], examples=False).fit(
            blobs(100, seed=trial)[0], calibration=blobs(100, seed=100 + trial)[0]
        )
        return oodit.score_report(detector, blobs(3000, seed=200 + trial)[0]).to_dict()["shift"][
            "shifted"
        ]

    assert np.mean([shifted(trial) for trial in range(40)]) <= 0.05


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2])
def test_the_shift_is_a_checks_finding_of_unknown_inputs(alpha):
    detector, verdicts = oodit.Detector(["raw:knn"]).fit(blobs(1000)[0]), []
    for rows, share, by in itertools.product([30, 400, 5000], [0, 0.02, 0.1, 0.3, 1], [0.5, 5]):
        batch = blobs(rows, seed=rows)[0]
        batch[: round(share * rows)] += by
        shift = oodit.score_report(detector, batch, alpha).to_dict()["shift"]
        findings = detector.check(batch, alpha=alpha).to_dict()["findings"]
        p_values = [each["p_value"] for each in findings if each["name"] == "unknown inputs"]
        assert p_values == [pytest.approx(shift["p_value"], rel=1e-9, abs=0)] * shift["shifted"]
        verdicts.append(shift["shifted"])
    assert 5 < sum(verdicts) < 25
