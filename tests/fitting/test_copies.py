import numpy as np
import pandas as pd
import pytest

from oodit import Detector, OoditWarning

ROWS = np.random.default_rng(0).normal(size=(200, 3))


def long_tail(random, rows, exponent=2.2):
    pages = [f"page{number}" for number in random.zipf(exponent, rows)]
    return pd.DataFrame({"page": pages, "x": random.integers(2, size=rows)})


def patients(random, rows):
    sex, smoker = random.choice(["f", "m"], rows), random.random(rows) < 0.2
    return pd.DataFrame({"x": random.integers(18, 65, rows), "sex": sex, "smoker": smoker})


def counts(random, rows):
    return pd.DataFrame(random.poisson([1, 2, 4], (rows, 3)), columns=["x", "y", "z"])


def catalogue(random, rows):
    product = np.minimum(random.zipf(1.4, rows), 200) - 1
    return pd.DataFrame({"name": [f"p{number}" for number in product], "x": ROWS[product, 0]})


def short_list(random, rows):
    return pd.DataFrame(ROWS[random.integers(40, size=rows)], columns=["x", "y", "z"])


def questionnaire(random, rows):
    answers = 3 + random.normal(size=(rows, 1)) + 0.5 * random.normal(size=(rows, 5))
    return pd.DataFrame(np.rint(answers).clip(1, 5), columns=list("abcdx"))


def often_idle(random, rows):
    running = random.random((rows, 1)) < 0.6
    return pd.DataFrame(random.normal(size=(rows, 4)) * running, columns=list("abcx"))


def measurements(random, rows):
    return pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcx"))


def as_drawn(table):
    return table


def nearly_all_copied(table):
    return pd.concat([table] * 4 + [table[:5]])


def partly_copied(table):
    return pd.concat([table, table[:200], table[:200]])


def resampled(table):
    return table.sample(2 * len(table), replace=True, random_state=0)


DISCRETE = [long_tail, patients, counts, catalogue, short_list, questionnaire, often_idle]
CASES = [(draw, way) for draw in DISCRETE for way in (as_drawn, nearly_all_copied)]
CASES += [(measurements, way) for way in (nearly_all_copied, partly_copied, resampled)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("method", ["cross", "split"])
@pytest.mark.parametrize(("draw", "way"), CASES)
def test_false_alarms_and_detection_in_simulation(draw, way, method):
    false_alarms, detected = [], []
    for seed in range(4):
        random = np.random.default_rng(seed)
        detector = Detector(calibration_method=method).fit(way(draw(random, 600)))
        new = draw(random, 1000)
        false_alarms.append(detector.is_outlier(new).mean())
        detected.append(detector.is_outlier(new[:100].assign(x=new.x.max() + 6)).mean())
    # Over four fits the mean has a standard error of 0.005 (cross) or 0.01 (split).
    assert np.mean(false_alarms) < {"cross": 0.07, "split": 0.085}[method]
    assert np.mean(detected) > 0.95


def test_the_user_is_told():
    with pytest.warns(OoditWarning, match="Keeping 200 of its 600"):
        Detector().fit(np.tile(ROWS, (3, 1)))
    with pytest.warns(OoditWarning, match="50 of the 250 training inputs look like copies"):
        Detector().fit(np.vstack([ROWS, ROWS[:50]]))
