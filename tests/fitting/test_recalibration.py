"""Recalibrating on a fair sample, however it has drifted, and on inputs that were picked."""

import copy

import numpy as np
import pytest
from samples import fabric, tiny_image_model

from oodit import Detector, InputError, OoditWarning

X = np.random.default_rng(0).normal(size=(9000, 6))
STREAM, FRESH, UNKNOWN = X[1000:5000], X[5000:8000], X[8000:] + 2


@pytest.fixture(scope="module")
def fitted():
    return Detector().fit(X[:1000])


@pytest.fixture
def detector(fitted):
    return copy.copy(fitted)


@pytest.mark.parametrize("seen", [300, 4000])
def test_false_alarms_leave_the_calibration_as_it_was(detector, seen):
    picked, before = STREAM[:seen][detector.is_outlier(STREAM[:seen])], detector.p_value(UNKNOWN)
    with pytest.warns(OoditWarning, match="calibration stays as it was.*update --known"):
        detector.recalibrate(picked)
    np.testing.assert_array_equal(detector.p_value(UNKNOWN), before)


def test_a_fit_refuses_picked_calibration_data_too(detector):
    with pytest.raises(InputError, match="picked for their high scores"):
        Detector().fit(X[:1000], calibration=STREAM[detector.is_outlier(STREAM)])


def test_other_picked_samples_are_refused_and_nothing_is_lost(detector):
    p_values, offset = detector.p_value(STREAM), detector.offset_
    samples = {
        "flags of both kinds": [STREAM[:900][p_values[:900] <= 0.05], UNKNOWN[:100] + 2],
        "flags at another alpha": [STREAM[p_values <= 0.2]],
        "a sample and many flags": [FRESH[:300], STREAM[p_values <= 0.05]],
    }
    for pieces in samples.values():
        with pytest.raises(InputError, match=r"picked for their high scores.*update --known"):
            detector.recalibrate(np.concatenate(pieces))
    for rows, words in [
        (STREAM[p_values > 0.05], "false alarms seem to have been removed"),
        (STREAM[:10], "takes at least 19 inputs"),
        (X[:1000], "holds training inputs"),
        (X[:200], "holds training inputs"),
    ]:
        with pytest.raises(InputError, match=words):
            detector.recalibrate(rows)
    assert detector.offset_ == offset


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 0), (0.7, 0), (1.5, 0), (1, 1), (1, 2.3), (1, 30)]
)
def test_a_fair_sample_restores_the_rate_after_any_drift(detector, scale, shift):
    detector.recalibrate(STREAM[:2000] * scale + shift)
    assert 0.035 < detector.is_outlier(FRESH * scale + shift).mean() < 0.065


def test_only_a_small_or_a_distant_sample_gets_a_warning(detector, recwarn):
    detector.recalibrate(STREAM)
    assert not recwarn
    with pytest.warns(OoditWarning, match="only 30"):
        copy.copy(detector).recalibrate(FRESH[:30])
    with pytest.warns(OoditWarning, match="a new fit on it would detect much more"):
        detector.recalibrate(FRESH + 30)


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_a_model_of_a_few_photos_is_not_left_unable_to_flag(tmp_path):
    tiny_image_model(tmp_path)
    photos = [fabric(seed) for seed in range(12)]
    detector = Detector(backbone=tmp_path).fit(photos[:6])
    with pytest.raises(InputError, match="cannot calibrate"):
        detector.recalibrate(photos[6:7])
    assert detector.recalibrate(photos[6:]).is_outlier([fabric(12, flaw=(0.5, 0.5))]).all()
