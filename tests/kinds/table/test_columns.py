"""The fit fixes each column's format, so that no row has a say in how another is read."""

import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodit import Detector, OoditWarning

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")

ODD = ["", "NA", "?", "ERR", "Total", "1_2", "inf", "=1+1", 'say "hi"', "a;b", "é\u00a0"]
CELLS = {
    "kind": ["sum", "mean", "NO", "false", "007", "7"],
    "litres": ["1.020", "1,020", "5,1", "1.234,5", "1,234.5", "0950", "1e0", "$1.1"],
    "euros": ["1.200", "1,200", "1200", "1 200,50", "(3)"],
    "shipped": ["02/10/2020", "13/02/2020", "02/13/2020", "2020-02-10", "43871", "10 Feb 2020"],
    "arrival": ["13:08", "1:08 pm", "13.08.00", "03:00", "25:00"],
    "stay": ["0:32:10", "32:10", "1h 5m", "1900"],
}
ROWS = st.tuples(*(st.sampled_from(usual) | st.sampled_from(ODD) for usual in CELLS.values()))


def known(rows=200, seed=0):
    random = np.random.default_rng(seed)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(200, size=rows), "D")
    return pd.DataFrame(
        {
            "kind": random.choice(["sum", "mean", "NO", "NA", "SE", "DK", "FI"], rows),
            "litres": random.normal(1, 0.2, rows).round(3),
            "euros": random.normal(1200, 100, rows).round(),
            "shipped": days.strftime("%m/%d/%Y"),
            "arrival": [f"{m // 60:02}:{m % 60:02}" for m in random.integers(540, 1020, rows)],
            "stay": [f"0:{s // 60}:{s % 60:02}" for s in random.integers(1200, 2400, rows)],
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("columns")


@pytest.fixture(scope="module")
def detector(folder):
    known().to_csv(folder / "known.csv", index=False)
    return Detector().fit(folder / "known.csv")


def as_given(rows, form, folder):
    records = [dict(zip(CELLS, row, strict=True)) for row in rows]
    if form == "jsonl":
        (folder / "new.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
        return folder / "new.jsonl"
    if len(form) > 1:
        return {"dicts": list, "frame": pd.DataFrame, "arrow": pa.Table.from_pylist}[form](records)
    with open(folder / "new.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=form).writerows([list(CELLS), *rows])
    return folder / "new.csv"


@pytest.mark.slow
@pytest.mark.parametrize("form", [",", ";", "\t", "jsonl", "dicts", "frame", "arrow"])
@given(rows=st.lists(ROWS, min_size=2, max_size=6))
def test_any_row_gives_the_same_result_alone_and_in_any_batch(detector, folder, form, rows):
    rows = [("mean", *row[1:]) if row[0] in ("", "Total") else row for row in rows]
    together = detector.inspect(as_given(rows, form, folder))
    alone = pd.concat([detector.inspect(as_given([row], form, folder)) for row in rows])
    assert list(together.id) == list(range(len(rows)))
    assert list(together.reason) == list(alone.reason)
    np.testing.assert_allclose(together.score, alone.score, rtol=1e-4)


def test_a_whole_file_in_another_convention_gives_the_same_scores(detector, folder):
    new = known(60, seed=1)
    european = new.assign(shipped=pd.to_datetime(new.shipped).dt.strftime("%d.%m.%Y"))
    european.to_csv(folder / "european.csv", index=False, sep=";", decimal=",")
    with pytest.warns(OoditWarning, match="'shipped' has dates with the day first"):
        scores = detector.outlier_score(folder / "european.csv")
    np.testing.assert_allclose(scores, detector.outlier_score(new), rtol=1e-5)


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("arrival", "03:00", "arrival = 03:00 (known: 09:0"),
        ("stay", "5:40:00", "stay = 5:40:00 (known: 0:20:"),
        ("stay", "long", 'stay = "long" (not a duration)'),
        ("kind", "false", 'kind = "false" (never seen'),
        ("kind", "", "kind is empty (never seen"),
    ],
)
def test_each_type_explains_in_its_own_units(detector, column, cell, reason):
    assert reason in detector.inspect(known(1, seed=2).assign(**{column: cell})).reason[0]


def test_a_night_shift_is_one_stretch():
    minutes = np.random.default_rng(0).integers(22 * 60, 29 * 60, 200) % 1440
    detector = Detector().fit(pd.DataFrame({"at": [f"{m // 60:02}:{m % 60:02}" for m in minutes]}))
    assert list(detector.is_outlier(pd.DataFrame({"at": ["12:00", "00:00"]}))) == [True, False]
