"""However its times are written, a series has the same scores."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from model_files import rewritten, state

import oodit
from oodit import Detector, InputError

VALUES = np.random.default_rng(0).normal(size=330).cumsum()


def fitted(times):
    return Detector(["forecast:extremes"], time="t").fit({"t": times[:300], "v": VALUES[:300]})


def later(detector, times):
    return detector.outlier_score({"t": times[300:], "v": VALUES[300:]})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "step", "spelling"),
    [
        ("2020-07-24", "h", "%d/%m/%y %H:%M"),
        ("2024-07-20", "h", "%y/%m/%d %H:%M"),
        ("2024-07-20", "10min", "%y-%m-%d %H:%M:%S"),
        ("2012-01-01", "D", "%y.%m.%d"),
        ("2012-01-01", "20min", "%m/%d/%y %H:%M"),
        ("2001-01-01", "MS", "%d/%m/%y"),
        ("2001-01-01", "MS", "%d/%m/%Y"),
        ("2001-01-01", "MS", "%m/%d/%Y"),
        ("1959-01-01", "MS", "%b-%y"),
        ("1972-01-03", "W-MON", "%d/%m/%y"),
        ("2019-01-07", "W-MON", "%G-W%V"),
        ("1950-01-01", "QS", None),
    ],
)
def test_the_times_themselves_settle_how_they_are_written(start, step, spelling):
    times = pd.date_range(start, periods=330, freq=step)
    written = times.to_period() if spelling is None else times.strftime(spelling)
    plain, detector = fitted(times), fitted(written)
    np.testing.assert_allclose(later(detector, written), later(plain, times))
    np.testing.assert_allclose(later(detector, times), later(plain, times))


def test_a_later_file_may_have_its_year_first():
    times = pd.date_range("2024-07-01", periods=330, freq="h")
    detector = fitted(times)
    for_logger = times.strftime("%y/%m/%d %H:%M")
    np.testing.assert_allclose(later(detector, for_logger), later(detector, times))
    in_full = times.strftime("%m/%d/%Y %H:%M")
    np.testing.assert_allclose(later(fitted(for_logger), in_full), later(detector, times))


def test_days_without_a_year_are_not_taken_for_months():
    with pytest.raises(InputError, match="'Jan-01', seem to be days without a year"):
        fitted(pd.date_range("2025-01-01", periods=330).strftime("%b-%d"))


def born(years):
    days = np.random.default_rng(0).integers(365 * years, size=200)
    return pd.DataFrame({"born": pd.Timestamp("1950-01-01") + pd.to_timedelta(days, "D")})


def test_a_fit_finds_the_century_and_an_older_model_keeps_its_own(tmp_path):
    short = born(55).apply(lambda days: days.dt.strftime("%d/%m/%y"))
    Detector(["raw:knn"]).fit(short).save(tmp_path / "m")
    old = rewritten(tmp_path / "m", lambda m, _: state(m, "table/date").pop("first_year"))
    for path, day in [(tmp_path / "m", "1965-04-25"), (old, "2065-04-25")]:
        scores = oodit.load(path).outlier_score({"born": ["25/04/65", day]})
        assert scores[0] == scores[1]


def test_the_year_9999_of_an_int96_time(tmp_path):
    table = pa.table({"born": np.array(["9999-12-31"], "datetime64[us]")})
    pq.write_table(
        table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    reason = Detector(["raw:knn"]).fit(born(30)).inspect(tmp_path / "t.parquet").reason[0]
    assert reason.startswith("born = 9999-12-31 ")


def test_the_column_that_tells_machines_apart_is_found():
    rows = pd.DataFrame({"t": np.arange(330) // 3, "on": [True, False] * 165, "v": VALUES})
    rows["pump"] = [7, 8, 9] * 110
    named = Detector(["forecast:extremes"], time="t", series="pump").fit(rows[:300])
    with pytest.warns(oodit.OoditWarning, match="a row for each 'pump' at each time"):
        found = Detector(["forecast:extremes"], time="t").fit(rows[:300])
    np.testing.assert_array_equal(found.outlier_score(rows[300:]), named.outlier_score(rows[300:]))
