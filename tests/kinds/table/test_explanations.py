import numpy as np
import pandas as pd
import pytest
from bird_tables import TRAIN, first_row

from oodit import Detector, scan


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {"mass_g": 3.7},
            f"mass_g = 3.7 (known: {TRAIN.mass_g.min():,} to {TRAIN.mass_g.max():,})",
        ),
        ({"version": 2}, "version = 2 (known: always 1)"),
        ({"island": "Atlantis"}, 'island = "Atlantis" (never seen'),
        ({"bill_mm": "broken"}, 'bill_mm = "broken" (not a number)'),
        ({"hatched": "1999-05-04"}, "hatched = 1999-05-04 (known: 2020-"),
        ({"wing_mm": 182, "mass_g": 5000}, "wing_mm = 182, expected about 21"),
    ],
)
def test_a_flagged_row_names_its_cause(bird_detector, changes, reason):
    row = first_row(bird_detector, **changes)
    assert row.verdict == "unknown"
    assert row.reason.startswith(reason)


def test_a_constant_is_the_same_in_32_bits_and_in_64():
    rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "k": np.float32(0.3)})
    found = Detector().fit(rows).inspect({"x": [0, 9], "k": [0.3, 0.3]})
    assert found.verdict.tolist() == ["known", "unknown"]
    assert found.reason[1].startswith("x = 9 (known: ")
    assert "k =" not in found.reason[1]


def test_a_huge_number_is_shown_and_expected_in_its_own_units():
    sizes = np.random.default_rng(0).uniform(1, 9, 400)
    detector = Detector().fit(pd.DataFrame({"exabytes": sizes, "bytes": sizes * 1e18}))
    found = detector.inspect({"exabytes": [5, 5], "bytes": [5e21, 5e18]})
    assert found.verdict.tolist() == ["unknown", "known"]
    assert found.reason[0].startswith("bytes = 5e+21 (known: 1.00")
    assert found.expected[0] == pytest.approx(5e18, rel=0.02)


def test_a_category_that_was_never_seen_is_not_among_the_known_ones():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"size": random.normal(size=100), "hue": random.choice(["red", "tan"], 100)}
    )
    rows.loc[0] = [40, "blue"]
    reason = scan(rows).rows.reason[0]
    assert 'hue = "blue" (never seen; known: ' in reason
    assert reason.count("blue") == 1


def test_a_cell_is_not_blamed_for_being_what_was_expected():
    grams = np.random.default_rng(0).uniform(1000, 900_000, 1500)
    rows = pd.DataFrame({"grams": grams, "kilos": (grams / 1000).round()})
    reasons = Detector(views=["relations:extremes"]).fit(rows[:500]).inspect(rows[500:]).reason
    assert (reasons != "").any()
    pairs = reasons.str.extract(r"= (\S+), expected about (\S+) ").dropna()
    assert (pairs[0] != pairs[1]).all()
