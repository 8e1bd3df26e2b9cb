import numpy as np
import pandas as pd
import pytest
from samples import birds, blobs, with_rare_class
from scipy import stats
from sensors import sensors

import oodit

QUICK = {"views": ["raw:knn", "raw:local-knn"]}


def flags(*arguments, **options):
    return (oodit.scan(*arguments, **options).rows.verdict == "unknown").to_numpy()


@pytest.mark.slow
def test_clean_data_has_even_p_values_and_hardly_a_flag():
    tables = [oodit.scan(blobs(400, seed=seed)[0], random_state=seed).rows for seed in range(8)]
    assert np.mean([(table.verdict == "unknown").mean() for table in tables]) < 0.005
    p_values = np.concatenate([table.p_value for table in tables])
    assert stats.kstest(p_values, "uniform").statistic < 0.03
    assert 0.03 < np.mean(p_values <= 0.05) <= 0.055


@pytest.mark.parametrize("others", [{}, {"unit": "mm", "version": 1}])
def test_the_tails_of_a_single_column_are_no_outliers(others):
    sizes = np.append([9, -7], np.random.default_rng(1).normal(size=400))
    flagged = flags(pd.DataFrame({"size": sizes} | others))
    assert flagged[:2].all()
    assert flagged[2:].sum() <= 2


def test_the_one_gap_of_a_single_column_is_an_outlier():
    sizes = np.append(np.nan, np.random.default_rng(1).normal(size=400))
    assert flags(pd.DataFrame({"size": sizes, "version": 1}))[0]


def test_a_series_of_one_channel_keeps_its_own_views():
    times = pd.date_range("2024-03-01", periods=300, freq="min")
    series = pd.DataFrame({"time": times, "level": np.random.default_rng(0).normal(size=300)})
    assert oodit.scan(series, time="time").to_dict()["views"][0].startswith("errors:")


def test_equal_junk_rows_do_not_vouch_for_each_other():
    table = birds(400)
    table.loc[100:107, ["bill_mm", "wing_mm", "mass_g"]] = -999
    rows = oodit.scan(table, "species").rows
    assert set(rows.score.nlargest(8).index) == set(range(100, 108))
    assert (rows.verdict[100:108] == "unknown").all()
    assert rows.reason[100:108].str.contains("= -999").all()
    assert rows.column[100:108].isin(["bill_mm", "wing_mm", "mass_g"]).all()
    assert not rows.nearest[100:108].isin(range(100, 108)).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("share", "centre", "spread"), [(0.03, 4, 0.2), (0.2, 10, 1), (0.3, 0, 6)], ids=str
)
def test_flags_follow_the_number_of_bad_rows(share, centre, spread):
    X = np.random.default_rng(0).normal(size=(600, 10))
    bad = int(share * 600)
    X[:bad] = centre + spread * X[:bad]
    flagged = flags(X)
    assert flagged[:bad].mean() > 0.95
    assert flagged[bad:].sum() <= 2 + 0.1 * bad


@pytest.mark.parametrize("rows", [50, 1000])
def test_one_wild_value_is_flagged_alone(rows):
    X = np.random.default_rng(0).normal(size=(rows, 4))
    X[7, 0] = 8
    assert list(np.flatnonzero(flags(X))) == [7]


def test_contamination_reaches_a_cluster_that_is_large_and_near():
    X = np.random.default_rng(0).normal(size=(600, 10))
    X[:90] = 2.5 + 0.3 * X[:90]
    assert flags(X)[:90].mean() < 0.1 < 0.9 < flags(X, contamination=0.2)[:90].mean()


@pytest.mark.slow
def test_a_small_class_of_its_own_is_no_junk():
    X, y = with_rare_class(580, 20)
    X[580:] += 6
    assert flags(X, y)[580:].mean() < 0.2 < 0.9 < flags(X)[580:].mean()


def test_groups_are_judged_by_other_groups():
    X, groups = blobs(200)[0], np.arange(200) // 10
    nearest = oodit.scan(X, groups=groups, **QUICK).rows.nearest.to_numpy(int)
    assert (groups[nearest] != groups).all()


def test_a_spike_in_a_series_is_one_episode():
    table = sensors(1500)
    table.loc[700, "flow"] += 15
    rows = oodit.scan(table, time="time").rows
    assert (rows.verdict[700], rows.column[700]) == ("unknown", "flow")
    assert rows.episode.nunique() <= 2


def test_the_first_row_of_a_series_is_not_strange_for_having_no_past():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 12))).add_prefix("channel ")
    table["time"] = pd.date_range("2024-01-01", periods=400, freq="s")
    scores = oodit.scan(table, time="time").rows.score
    assert scores[0] < scores.quantile(0.9)


def test_typing_errors_are_found_in_a_quarter_of_the_rows():
    random = np.random.default_rng(0)
    zones = ["Harlem North", "Harlem West", "Village South", "Village North"]
    table = pd.DataFrame({"zone": random.choice(zones, 400), "x": random.normal(size=400).round(2)})
    table = table.astype(object).assign(code=random.choice(["item-11", "item-12"], 400))
    for row in range(60):
        zone, at = table.zone[row], row % 11
        table.loc[row, "zone"] = zone[:at] + "qzj"[row % 3] + zone[at + 1 :]
    table.loc[60:99, "x"] = [f"{row}x5" for row in range(40)]
    table.loc[100:119, "x"] = "<0.5"
    table.loc[120, "zone"], table.loc[121, "code"] = "Harlem South", "item-13"
    rows = oodit.scan(table).rows
    assert list(np.flatnonzero(rows.view == "spelling")) == list(range(100))
    assert rows.expected[:60].isin(zones).all()
    assert rows.reason[60] == 'x = "0x5" is not of the type number'


@pytest.mark.filterwarnings("error")
def test_a_scan_does_not_warn_of_what_a_fit_would_take_for_known():
    X, y = blobs(300)
    X[0, 0] = -999
    assert flags(X, np.array(["a", "b", "anomaly"])[y], **QUICK)[0]
