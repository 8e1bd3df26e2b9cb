import numpy as np
import pandas as pd
import pytest

from oodit import Detector, InputError, OoditWarning

ROWS = np.arange(200)
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=200)
DAYS = np.datetime64("2020-01-01") + RANDOM.integers(90, size=200)


def made_of(name, cells, **options):
    info = Detector(["raw:knn"], **options).fit(pd.DataFrame({"x": NOISE, name: cells})).info()
    return (info["columns"] | info["left_out"])[name]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("price", [f"${value:,.2f}" for value in 5000 + 99 * NOISE], "number"),
        ("dose", ["high" if row % 20 == 0 else str(row % 7) for row in ROWS], "number"),
        ("grade", ["high" if row % 2 else str(row % 7) for row in ROWS], "category"),
        ("site", RANDOM.choice(["007", "012", "105"], 200), "category"),
        ("paid", RANDOM.choice(["Yes", "no", ""], 200), "boolean"),
        ("born", DAYS.astype(str), "date"),
        ("born", DAYS, "date"),
        ("gaps", RANDOM.choice(["", "NA", "?"], 200), "empty"),
        ("n", ROWS, "a row number"),
        ("ticket", 7000 + 3 * ROWS, "a serial number"),
        ("user_id", RANDOM.integers(10**6, size=200), "an id"),
        ("key", [f"k{row * 7919 % 1009}" for row in ROWS], "an id"),
        ("seen", np.sort(DAYS), "a timestamp that only grows"),
    ],
)
def test_what_a_column_becomes(name, cells, expected):
    assert made_of(name, cells) == expected


def test_keep_overrules_every_reason_but_emptiness():
    assert made_of("n", ROWS, keep="n") == "number"
    assert made_of("seen", np.sort(DAYS), keep="seen") == "date"
    assert made_of("gaps", [None] * 200, keep="gaps") == "empty"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("arrival", [f"{9 + row * 7 % 8}:{row * 13 % 60:02}" for row in ROWS], "time"),
        ("lap", [f"0:{30 + row * 7 % 9}:{row * 13 % 60:02}" for row in ROWS], "duration"),
        ("lap", pd.to_timedelta(100 + NOISE, "min"), "duration"),
        ("ward", pd.Categorical(RANDOM.choice([10, 20, 30], 200)), "category"),
        ("pressure", ["0950", *map(str, RANDOM.integers(960, 1050, 199))], "number"),
        ("lead", ["<0.5" if value < -0.5 else f"{5 + value:.2f}" for value in NOISE], "number"),
        ("machine", [object()] * 200, "Python objects, which have no value to read"),
        # What only counts
        ("day", np.datetime64("2024-03-04") + ROWS // 30, "a timestamp that only grows"),
        ("day", np.datetime64("2024-03-04") - ROWS // 30, "a timestamp that only grows"),
        ("day", np.datetime64("2024-03-04") + RANDOM.integers(7, size=200), "a timestamp"),
        ("ref", 536_000 + np.cumsum(RANDOM.random(200) < 0.4), "a serial number"),
        ("invoice", [f"INV-{row // 3:05}" for row in ROWS], "a serial number"),
        ("k", 0.25 * ROWS, "a serial number"),
        ("day", 20240101 + ROWS // 20, "a timestamp that only grows"),
        (
            "period",
            pd.date_range("2020", periods=20, freq="MS").repeat(10).strftime("%b %Y"),
            "a timestamp that only grows",
        ),
        ("ticket", [f"{40_000 + row // 3:x}" for row in ROWS], "a serial number"),
        # What is only sorted
        ("miete", np.sort(RANDOM.integers(500, 3000, 200)), "number"),
        ("price", np.sort(RANDOM.integers(10_000, 90_000, 200)), "number"),
        ("v7", np.sort(RANDOM.normal(3e5, 4e4, 200).astype(int)), "number"),
        ("v7", -np.sort(-RANDOM.lognormal(size=200)), "number"),
        ("stars", np.sort(RANDOM.integers(1, 6, 200)), "number"),
    ],
)
def test_times_codes_and_counters(name, cells, expected):
    assert made_of(name, cells) == expected


def test_a_type_overrules_any_guess_and_each_guess_names_the_option():
    assert made_of("n", ROWS, types={"n": "number"}) == "number"
    assert made_of("zip", 1000 + ROWS % 5, types={"zip": "category"}) == "category"
    assert made_of("d", 20240101 + ROWS % 28, types={"d": "date"}) == "date"
    with pytest.warns(OoditWarning, match="'ticket' .a serial number.*--type COLUMN=TYPE"):
        made_of("ticket", 7000 + 3 * ROWS)


@pytest.mark.parametrize(
    ("types", "cause"),
    [
        ({"c": "categroy"}, "Did you mean 'category'"),
        ({"d": "number"}, "no column 'd'"),
        ({"c": "number"}, "such as 'a', can be read as a number"),
        ({"c": "vector"}, "holds no vectors"),
        ({"c": "image"}, "there is no file a"),
        (["c"], "must be a dict"),
    ],
)
def test_a_type_that_cannot_be_is_refused(types, cause):
    with pytest.raises(InputError, match=cause):
        made_of("c", ["a", "b"] * 100, types=types)


@pytest.mark.parametrize("absent", ["x", "price"])
def test_any_column_that_the_fit_used_is_refused_by_name_when_absent(absent):
    frame = pd.DataFrame({"x": NOISE, "price": np.sort(RANDOM.normal(3e5, 4e4, 200).astype(int))})
    detector = Detector(["raw:knn"]).fit(frame)
    with pytest.raises(InputError, match=f"lacks the column '{absent}', which the model needs"):
        detector.inspect(frame.drop(columns=absent))
