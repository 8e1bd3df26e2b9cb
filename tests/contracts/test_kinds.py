"""What every kind of data must do. The last one comes from another package."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import birds, blobs, digits
from sensors import cut, sensors

import oodit
from oodit.kinds import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def waves(count, cycles, seed):
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * (cycles * np.linspace(0, 1, 64) + random.random((count, 1)))
    return np.sin(angles) + random.normal(0, 0.1, angles.shape)


def orders(count, seed):
    random = np.random.default_rng(seed)
    words = "where is my order parcel refund late broken today please help thanks".split()
    return [" ".join(random.choice(words, 7)) for _ in range(count)]


def in_time():
    train, later = cut(sensors(1300), 900)
    return train, later[:300], later[300:].assign(flow=500.0)


def pictures():
    data = digits(images=True)
    return data.train[:300], data.known[:200], 255 - data.known[:40]


#: The options, and then the training, known and unknown inputs.
CASES = {
    "vectors": ({}, lambda: (blobs(300)[0], blobs(300, seed=1)[0], blobs(40, seed=2)[0] + 9)),
    "images": ({}, pictures),
    "table": ({}, lambda: (birds(300), birds(300, 1), birds(40, 2).assign(mass_g=9000))),
    "text": (
        {"views": ["raw:knn"]},
        lambda: (orders(300, 0), orders(300, 1), [f"¿qué hora es? {n}" for n in range(40)]),
    ),
    "series": ({"time": "time"}, in_time),
    "waveforms": (
        {"kind": "waveforms"},
        lambda: (waves(300, 5, 0), waves(300, 5, 1), waves(40, 9, 2)),
    ),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, site):
    options, data = CASES[request.param]
    train, known, unknown = data()
    with pytest.MonkeyPatch.context() as installed:
        installed.syspath_prepend(site)
        assert set(KINDS.names()) == set(CASES), "a new kind needs a case"
        detector = oodit.Detector(**options).fit(train)
        assert detector.info()["kind"] == request.param
        yield detector, known, unknown


def test_it_flags_the_unknown_and_about_alpha_of_the_known(case):
    detector, known, unknown = case
    assert 0.005 <= detector.is_outlier(known).mean() <= 0.13
    table = detector.inspect(unknown)
    assert (table.verdict == "unknown").mean() > 0.9
    assert all(table.reason[table.verdict == "unknown"])


def test_a_result_depends_on_no_later_input(case):
    detector, known, _ = case
    whole = detector.outlier_score(known)
    for count in (1, 17):
        np.testing.assert_allclose(detector.outlier_score(known[:count]), whole[:count], rtol=1e-4)
    assert detector.inspect(known[:0]).empty


def test_a_feed_goes_on_from_its_saved_state(case, tmp_path):
    detector, known, unknown = case
    unbroken, first = (detector.feed(state=tmp_path / name) for name in "ab")
    expected = [unbroken.inspect(each) for each in (known, unknown[:9], unknown[9:])]
    found = [first.inspect(known), first.inspect(unknown[:9])]
    found.append(detector.feed(state=tmp_path / "b").inspect(unknown[9:]))
    pd.testing.assert_frame_equal(pd.concat(found), pd.concat(expected))
    at_once = pd.concat(detector.inspect_batches(known, unknown))
    np.testing.assert_allclose(pd.concat(found).score, at_once.score, rtol=1e-4)


def test_a_saved_model_gives_the_same_results(case, tmp_path):
    detector, _, unknown = case
    detector.save(tmp_path / "m")
    loaded = oodit.load(tmp_path / "m", warm=True)
    pd.testing.assert_frame_equal(loaded.inspect(unknown), detector.inspect(unknown))
    assert json.dumps(loaded.info()) == json.dumps(detector.info())


def test_every_job_takes_it(case):
    detector, known, unknown = case
    assert detector.check(known).passed
    assert not detector.check(unknown).passed
    assert detector.evaluate(known, {"u": unknown})["unknown"]["u"]["auroc"] > 0.95
    assert "flagged as unknown" in oodit.score_report(detector, unknown).to_html()
    options = {name: detector.get_params()[name] for name in ("kind", "time", "views")}
    assert len(oodit.scan(known, **options).rows) == len(known)


def test_data_of_another_form_is_refused(case):
    detector, known, _ = case
    other = (
        np.zeros((3, 5, 5, 3), np.uint8) if isinstance(known, pd.DataFrame | list) else ["a text"]
    )
    with pytest.raises(oodit.InputError, match="the model takes"):
        detector.inspect(other)
