import numpy as np
import pandas as pd
import pytest
from model_files import manifest_of
from samples import beers

from oodit import Detector

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def count_lookups(table, path):
    Detector("relations(n_trees=2):extremes", calibration_method="split").fit(table).save(path)
    return sum(entry["type"] == "lookup" for entry in manifest_of(path)["objects"])


@pytest.mark.parametrize("slips", [0, 10])
def test_a_town_that_is_not_its_brewerys_is_flagged_and_put_right(slips):
    table, new = beers(1200), beers(300, seed=1)
    table.loc[: slips - 1, "town"] = table.town[100 : 100 + slips].to_numpy()
    detector = Detector().fit(table)
    moved = new.assign(town=np.roll(new.town, 1))
    results = detector.inspect(moved)[moved.town != new.town]
    assert (results.verdict == "unknown").mean() > 0.9
    blamed = results[results.column == "town"]
    assert len(blamed) > 0.8 * len(results)
    assert np.mean(blamed.expected == new.town[blamed.index]) > 0.9
    assert blamed.reason.str.contains("from brewery").mean() > 0.9


def test_keys_and_values_may_be_numbers_of_any_width_or_empty():
    def draw(rows, seed):
        item = np.random.default_rng(seed).integers(200, size=rows)
        price = np.random.default_rng(0).uniform(1, 99, 200).round(2)[item]
        noise = np.random.default_rng(seed + 1).normal(size=rows)
        return pd.DataFrame(
            {"size": item / 10, "price": np.where(item % 9, price, np.nan), "x": noise}
        )

    detector, new = Detector("relations:extremes").fit(draw(1500, 1)), draw(300, 5)
    assert detector.is_outlier(new.astype("float32")).mean() < 0.09
    assert detector.is_outlier(new.assign(price=new.price.fillna(0) + 0.5)).mean() > 0.9


def test_chance_and_copies_make_no_lookup(tmp_path):
    table = beers(900)
    assert count_lookups(table, tmp_path / "m") == 2  # a town and a state
    shuffled = table.apply(
        lambda cells: cells.sample(frac=1, random_state=len(cells.name) ** 2).array
    )
    shuffled["state"] = np.random.default_rng(9).permutation(shuffled.state)
    assert count_lookups(shuffled, tmp_path / "m") == 0
    assert count_lookups(pd.concat([shuffled[:600]] + 3 * [shuffled[:200]]), tmp_path / "m") == 0


@pytest.mark.slow
@pytest.mark.parametrize(("method", "most"), [("split", 0.06), ("cross", 0.07)])
def test_the_false_alarm_rate(method, most):
    """Cross-fitting is approximate, and least exact where most categories have only a few rows."""
    rates = [
        Detector(random_state=trial, calibration_method=method)
        .fit(beers(700, trial))
        .is_outlier(beers(1000, 100 + trial))
        .mean()
        for trial in range(20 if method == "split" else 8)
    ]
    assert 0.035 < np.mean(rates) < most
