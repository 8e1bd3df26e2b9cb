"""Any job may be the first that a loaded model does, and gives what it gave before the saving."""

import copy

import numpy as np
import pytest
from guarded import FixedRule, loans
from samples import birds, fabric, photo, sentences, tiny_image_model, tiny_text_model
from sensors import cut, sensors

import oodit
from oodit import Detector

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def texts(folder):
    tiny_text_model(folder)
    odd = [f"rain {'savings ' * count}" for count in range(1, 6)]
    return Detector(backbone=folder).fit(*sentences(120)), sentences(60, 1)[0], odd


def photos_and_a_network(folder):
    tiny_image_model(folder, classes=2)
    every = [photo(seed) for seed in range(160)]
    detector = Detector(network=folder, backbone="none").fit(every[:60], calibration=every[60:110])
    return detector, every[110:], [fabric(seed) for seed in range(5)]


def fabrics(folder):
    tiny_image_model(folder)
    every = [fabric(seed) for seed in range(60)]
    stained = [fabric(seed, flaw=(0.5, 0.5)) for seed in range(60, 65)]
    return Detector(backbone=folder).fit(every[:30]), every[30:], stained


def table(_):
    return Detector().fit(birds(200), "species"), birds(100, 1), birds(5, 2).assign(mass_g=9000)


def table_and_an_estimator(_):
    detector = Detector(network=FixedRule()).fit(loans(300), "outcome", calibration=loans(200, 1))
    return detector, loans(100, 2), loans(5, 3).assign(income=900)


def series(_):
    train, later = cut(sensors(1200), 900)
    return Detector(time="time").fit(train), later[:240], later[240:].assign(flow=500.0)


@pytest.fixture(
    scope="module",
    params=[texts, photos_and_a_network, fabrics, table, table_and_an_estimator, series],
)
def case(request, tmp_path_factory):
    detector, known, unknown = request.param(tmp_path_factory.mktemp("backbone"))
    detector.save(path := tmp_path_factory.mktemp("model") / "m.oodit")
    own = [detector.network] if isinstance(detector.network, FixedRule) else []
    return detector, lambda: oodit.load(path, *own), known, unknown


def watched(detector, inputs, folder):
    with detector.feed(state=folder) as feed:
        return feed.inspect(inputs).p_value


JOBS = {
    "recalibrate": lambda d, known, unknown, _: d.recalibrate(known).p_value(unknown),
    "update known": lambda d, known, unknown, _: d.update(known=unknown).p_value(known),
    "update unknown": lambda d, known, unknown, _: d.update(unknown=unknown).p_value(known),
    "check": lambda d, known, unknown, _: d.check(known).passed,
    "evaluate": lambda d, known, unknown, _: d.evaluate(known, unknown)["false_alarm_rate"],
    "report": lambda d, known, unknown, _: oodit.score_report(d, unknown).to_dict()["flagged"],
    "watch": lambda d, known, unknown, folder: watched(d, known, folder),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_needs_no_other_before_it(case, job, tmp_path):
    detector, load, *inputs = case
    expected = JOBS[job](copy.copy(detector), *inputs, tmp_path / "before")
    np.testing.assert_allclose(JOBS[job](load(), *inputs, tmp_path / "after"), expected, rtol=1e-6)
