import numpy as np
import pandas as pd
import pytest

from oodit import Detector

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
