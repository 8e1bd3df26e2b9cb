import numpy as np
import pandas as pd
import pytest
from model_files import stored
from samples import rides

import oodit
from oodit import Detector

pytestmark = pytest.mark.filterwarnings("ignore:Leaving out")


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(rides(1200))


def test_a_wrong_total_is_named_with_what_was_expected(detector):
    new = rides(200, 1)
    results = detector.inspect(new.assign(total=(new.total * 0.7).round(2)))
    assert (results.verdict == "unknown").mean() > 0.95
    blamed = results.column == "total"
    assert blamed.mean() > 0.8
    np.testing.assert_allclose(results.expected[blamed].astype(float), new.total[blamed], rtol=0.05)
    pattern = r"total = [\d.]+, expected about [\d.]+ from fare and tip"
    assert results.reason[blamed].str.fullmatch(pattern).mean() > 0.9


def test_a_zone_in_the_wrong_borough(detector):
    new = rides(200, 1).query("borough != 'Bronx'").reset_index()
    results = detector.inspect(new.drop(columns="index").assign(borough="Bronx"))
    assert (results.verdict == "unknown").mean() > 0.95
    assert results.column.isin(["borough", "zone"]).mean() > 0.95
    blamed = results.column == "borough"
    assert blamed.any()
    assert (results.expected[blamed] == new.borough[blamed]).all()


def test_known_rows_keep_the_rate_and_name_no_column(detector):
    results = detector.inspect(rides(3000, 2))
    is_flagged = results.verdict == "unknown"
    assert 0.02 < is_flagged.mean() < 0.07
    assert ((results.column != "") == is_flagged).all()
    assert results.expected[~is_flagged].isna().all()


def test_an_explanation_does_not_depend_on_its_batch(detector):
    new = rides(30, 1).assign(tip=4)
    alone = pd.concat([detector.inspect(new[row : row + 1]) for row in range(30)])
    together = detector.inspect(new)
    for name in ("reason", "column", "expected"):
        assert list(alone[name].fillna("")) == list(together[name].fillna(""))


def test_the_report_and_every_file_hold_the_cell(detector, cli):
    new = rides(3, 1).assign(total=[1.5, 2, 3], fare=20, tip=4)
    page = oodit.score_report(detector, new).to_html()
    assert '"column":"total","expected":24' in page
    detector.save("m")
    new.to_csv("new.csv", index=False)
    for suffix, read in (("csv", pd.read_csv), ("parquet", pd.read_parquet)):
        cli(f"score m new.csv -o out.{suffix}")
        assert float(read(f"out.{suffix}").expected[0]) == pytest.approx(24, abs=0.3)


def test_gaps_in_a_term_do_not_hide_the_sum():
    train = rides(1000).drop(columns=["start", "end"])
    train.loc[::12, "tip"] = np.nan
    new = rides(200, 1)[train.columns]
    detector = Detector(calibration_method="split").fit(train)
    assert detector.is_outlier(new.assign(total=new.total + 2)).mean() > 0.9


@pytest.mark.slow
def test_one_relation_is_found_among_many_columns():
    def draw(rows, seed):
        X = np.random.default_rng(seed).normal(size=(rows, 300))
        X[:, 250] = X[:, 7] + X[:, 120]
        return pd.DataFrame(X).add_prefix("x")

    detector, new = Detector(calibration_method="split").fit(draw(1000, 0)), draw(100, 1)
    new["x250"] += 1
    results = detector.inspect(new)
    assert (results.verdict == "unknown").mean() > 0.9
    assert results.column.isin(["x7", "x120", "x250"]).mean() > 0.9


@pytest.mark.slow
def test_many_category_columns_share_axes_and_keep_their_relations(tmp_path):
    def draw(rows, seed):
        codes = np.random.default_rng(seed).integers(12, size=(rows, 80))
        codes[:, 70] = codes[:, 3] % 4
        return pd.DataFrame(codes).map("abcdefghijkl".__getitem__).add_prefix("c")

    detector, new = Detector(calibration_method="split").fit(draw(600, 0)), draw(300, 1)
    assert stored(detector, "table/features")["shared_axes"]
    assert detector.is_outlier(new).mean() < 0.1
    assert detector.is_outlier(new[new.c70 != "a"].assign(c70="a")).mean() > 0.8
    detector.export(tmp_path / "m.onnx")  # which checks the graph against the model


def test_a_vector_names_its_position():
    X = np.random.default_rng(0).normal(size=(520, 5))
    X[:, 3] = X[:, 0] - 2 * X[:, 1] + X[:, 4]
    X[:, 2] = X[:, 0] + 0.1 * X[:, 2]
    X[500:, 0] += 2
    results = Detector(calibration_method="split").fit(X[:500]).inspect(X[500:])
    blamed = (results.column == "0").to_numpy()
    assert blamed.mean() > 0.6  # of four terms
    np.testing.assert_allclose(
        results.expected[blamed].astype(float), X[500:, 0][blamed] - 2, atol=0.1
    )
    assert results.reason[blamed].str.match(r"column 0 = \S+, expected about \S+ from column").all()


def test_a_gap_where_the_row_calls_for_a_value(tmp_path):
    def draw(rows, seed):
        table = rides(rows, seed)[["fare", "tip", "borough"]]
        return table.assign(tip=table.tip.where(table.borough != "Bronx"))

    detector, new = Detector(calibration_method="split").fit(draw(1000, 0)), draw(300, 1)
    results = detector.inspect(new.assign(tip=np.where(new.borough == "Bronx", 2.0, np.nan)))
    assert (results.verdict == "unknown").mean() > 0.9
    assert (
        results.reason.str.match(
            r"tip is empty, expected about|tip = 2, expected no value|borough"
        ).mean()
        > 0.9
    )
    detector.export(tmp_path / "m.onnx")
