import numpy as np
import pandas as pd
import pytest
from samples import rides
from spies import watched_representation

from oodit import Detector, InputError, OoditWarning, View

pytestmark = pytest.mark.filterwarnings("ignore:Leaving out")


def as_epoch(table, per_second=1):
    ends = {
        f"{name}_time": pd.to_datetime(table[name]).astype("datetime64[s]").astype("int64")
        * per_second
        for name in ("start", "end")
    }
    return table.drop(columns=["start", "end"]).assign(**ends)


def day_first(table):
    written = {
        n: pd.to_datetime(table[n]).dt.strftime("%d/%m/%Y %H:%M:%S") for n in ("start", "end")
    }
    return table.assign(**written)


@pytest.fixture(scope="module")
def detector():
    return Detector(calibration_method="split").fit(rides(800))


@pytest.mark.slow
@pytest.mark.parametrize("form", [pd.DataFrame, day_first, as_epoch, lambda t: as_epoch(t, 1000)])
def test_an_end_before_its_start(form):
    with pytest.warns(OoditWarning, match="Using the time between two: end"):
        detector = Detector(calibration_method="split").fit(form(rides(500)))
    new = rides(100, 1)
    results = detector.inspect(form(new.assign(start=new.end, end=new.start)))
    assert (results.verdict == "unknown").all()
    assert results.reason.str.match(r"end\w* - start\w* = -").all()
    assert detector.is_outlier(form(new)).mean() < 0.15


def test_the_interval_is_the_difference_in_seconds():
    new, (part, batches) = rides(50, 1), watched_representation()
    detector = Detector([View(part, "knn")]).fit(rides(800))
    detector.outlier_score(new)
    expected = (pd.to_datetime(new.end) - pd.to_datetime(new.start)).dt.total_seconds()
    np.testing.assert_allclose(batches[-1].cells[:, -1], expected)
    assert list(detector.info()["columns"]) == [*new.columns[2:], "end - start"]
    assert detector.n_features_in_ == 5


@pytest.mark.parametrize(
    ("absent", "named"),
    [
        (["start", "end"], "columns 'start', 'end'"),
        ("start", "column 'start'"),
        ("end", "column 'end'"),
    ],
)
def test_data_without_a_timestamp_is_refused_by_name(detector, absent, named):
    with pytest.raises(InputError, match=f"lacks the {named}, which the model needs"):
        detector.inspect(rides(50, 1).drop(columns=absent))


def test_dates_that_can_be_read_both_ways_are_no_error(detector):
    new = rides(400, 1)
    new = new[(new.start > "2024-04-01") & (new.end < "2024-04-12")]
    np.testing.assert_allclose(detector.p_value(day_first(new)), detector.p_value(new))


def test_an_unreadable_or_empty_end_is_flagged(detector):
    results = detector.inspect(rides(2, 1).assign(end=["soon", ""]))
    assert list(results.column) == ["end - start"] * 2


def test_a_fixed_date_beside_a_growing_one_gives_no_interval():
    table = rides(200).assign(end="2030-01-01")
    assert "interval" not in Detector(["raw:knn"]).fit(table).info()["columns"].values()
