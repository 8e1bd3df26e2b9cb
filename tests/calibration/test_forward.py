"""The false-alarm rate on data in time, by simulation, with and without `time`."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sensors import autoregressive, cut, fleet, sensors

from oodit import Detector, OoditWarning, View
from oodit.parts import Encoding, Representation


def simulated(process, rows, seed):
    random, steps = np.random.default_rng(seed), np.arange(rows)
    draw = {
        "independent": lambda: random.normal(size=rows),
        "autoregressive": lambda: autoregressive(rows, random, 0.9),
        "uneven": lambda: autoregressive(rows, random, 0.9),
        "seasonal": lambda: 5 * np.sin(steps * 2 * np.pi / 96) + autoregressive(rows, random, 0.5),
        "random walk": lambda: np.cumsum(random.normal(size=rows)),
    }[process]
    waits = random.exponential(900, rows) if process == "uneven" else np.full(rows, 900)
    return pd.DataFrame({"time": 1.7e9 + np.cumsum(waits).round(), "a": draw(), "b": draw()})


@pytest.mark.slow
@pytest.mark.parametrize("process", ["autoregressive", "seasonal", "random walk", "uneven"])
def test_the_rate_is_near_alpha_and_info_does_not_understate_it(process):
    found = []
    for seed in range(16):
        train, later = cut(simulated(process, 3000, seed), 1500)
        detector = Detector(time="time", alpha=0.01, examples=False).fit(train)
        p_values, info = detector.p_value(later), detector.info()
        found.append(
            [np.mean(p_values <= 0.01), np.mean(p_values <= 0.05), info["forward_false_alarm_rate"]]
        )
    at_one, at_five, estimate = np.mean(found, axis=0)
    assert 0.003 < at_one < 0.02
    assert 0.02 < at_five < 0.07
    # The first blocks are scored by views that saw little, so on short series it errs high.
    assert at_one < estimate < 0.06
    assert "an estimate" in info["guarantee"]


def test_a_channel_that_starts_idle_does_not_blind_the_others():
    rates = []
    for seed in range(4):
        frame = simulated("independent", 3000, seed)
        frame.loc[:599, "a"] = 0
        frame["a"] *= np.random.default_rng(seed).random(3000) < 0.2
        frame.loc[2900, "b"] = 12
        train, later = cut(frame, 1500)
        p_values = Detector(time="time", examples=False).fit(train).p_value(later)
        assert p_values[1400] <= 0.01
        rates.append(np.mean(p_values[:1400] <= 0.05))
    assert 0.002 < np.mean(rates) < 0.07  # its waking is an incident in the training rows


def test_no_block_is_scored_by_views_that_saw_it_or_its_neighbours():
    frame, rounds = fleet(800, "ab").sample(frac=1, random_state=0), []

    @dataclass(eq=False)
    class Watched(Representation):
        name = "watched"

        def fit(self, batch, labels, seed):
            self.earlier = batch.past.times

        def encode(self, batch):
            if not np.isin(batch.past.times, self.earlier).all():
                rounds.append((self.earlier, batch.past.times))
            return Encoding(batch.flat.astype(np.float32))

    detector = Detector([View(Watched(), "knn")], time="time", series="machine").fit(frame)
    assert len(rounds) == 5
    assert sum(len(block) for _, block in rounds) == 0.6 * len(frame)
    assert detector.info()["n_calibration"] == 0.6 * len(frame)
    for earlier, block in rounds:
        assert block.min() - earlier.max() == 33 * 600


def test_calibration_data_follows_the_fit_and_new_rows_follow_that():
    train, rest = cut(sensors(3500), 1000)
    held, later = cut(rest, 1500)
    detector = Detector(time="time").fit(train, calibration=held)
    table = detector.inspect(later)
    assert 0.01 < np.mean(table.verdict == "unknown") < 0.1
    assert not table.reason.str.contains("lacks a past").any()
    assert "an estimate" in detector.info()["guarantee"]


def test_independent_rows_with_a_time_column_keep_their_promise():
    for seed in range(20):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", OoditWarning)
            detector = Detector(["raw:knn"], examples=False).fit(
                simulated("independent", 400, seed)
            )
        assert not any("drift" in str(warning.message) for warning in caught)
        assert detector.info()["forward_false_alarm_rate"] is None
