"""The terminal, the JSON and the page give one verdict, and it is never a false all-clear."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sensors import cut, sensors

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
WORDS = {"ok": "Nothing amiss", "caution": "Caution", "alarm": "Needs attention"}


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    numbers = pd.DataFrame(random.normal(size=(rows, 3)), columns=[*"abc"])
    return numbers.assign(paid=random.choice(["cash", "card"], rows))


@pytest.fixture(scope="module")
def detector():
    return oodit.Detector("raw:knn").fit(table(600))


def status_of(page):
    return re.search(r'<section class="card verdict (\w+)"', page)[1]


@pytest.mark.parametrize(
    ("batch", "broken", "flags", "status", "words"),
    [
        (table(200, 1), 0, "", "ok", "no clear change"),
        (table(30, 1), 70, "", "alarm", "70 more cannot be read"),
        (table(200, 1), 1, "", "caution", "1 input could not be read"),
        (table(200, 1), 0, "--alpha 1e-30", "caution", "alpha"),
        (table(200, 1).assign(paid="cash"), 0, "", "alarm", "paid changed"),
        (table(5, 1), 0, "", "caution", "only gross faults"),
        (table(0), 0, "", "alarm", "the batch is empty"),
    ],
)
def test_a_score_and_a_check_agree_everywhere(cli, detector, batch, broken, flags, status, words):
    detector.save("m")
    Path("new.csv").write_text(batch.to_csv(index=False) + "1,2,3,cash,stray\n" * broken)
    said = cli("score m new.csv --report score.html", flags).err
    checked = cli("check m new.csv --json --report check.html", flags)
    pages = [Path(name).read_text("utf-8") for name in ("score.html", "check.html")]
    assert [*map(status_of, pages), json.loads(checked.out)["status"]] == [status] * 3
    assert checked.code == (status == "alarm")
    assert f"{WORDS[status]}: " in said
    assert words in pages[0].partition("</section>")[0]


def test_a_series_with_many_flags_is_not_all_clear():
    train, later = cut(sensors(1100), 400)
    later.loc[200:450, "flow"] += 8 * np.random.default_rng(0).normal(size=251)
    detector = oodit.Detector(time="time").fit(train)
    found = oodit.score_report(detector, later).to_dict()
    assert found["flagged"] > 150
    assert found["status"] == detector.check(later).to_dict()["status"] != "ok"


@pytest.mark.slow
def test_a_clean_batch_is_mostly_all_clear():
    def status(trial):
        detector = oodit.Detector("raw:knn", examples=False).fit(table(300, trial))
        return detector.check(table(1000, 100 + trial)).to_dict()["status"]

    assert [*map(status, range(40))].count("ok") >= 38


def test_an_audit_without_unknown_data_tells_of_a_latent_that_loses_its_neighbours():
    random = np.random.default_rng(0)
    # The one axis that is kept tells how rare an input is, but not which inputs are alike.
    X = 3 * random.laplace(size=(1500, 1)) + random.normal(size=(1500, 30))
    found = oodit.audit(X, views=["pca(latent_dim=1):knn", "raw:knn"]).to_dict()
    lost = found["views"][0]
    assert (lost["neighbours_kept"] < 0.3, lost["density_spearman"] > 0.7) == (True, True)
    assert f"keeps only {lost['neighbours_kept']:.0%}" in found["headline"]
    assert (lost["diagnosis"], found["status"]) == ("unsure", "caution")


def test_long_names_of_groups_and_categories_stay_apart(detector):
    names = [f"{'Regional distribution centre, ' * 2}hall {hall}" for hall in "AB"]
    batch = table(200, 1).assign(site=names * 100)
    batch.loc[::2, "paid"] = names[1]
    found = detector.check(batch, by="site").to_dict()
    assert [(each["name"], each["passed"]) for each in found["groups"]] == [
        (names[0], False),
        (names[1], True),
    ]
    assert names[0] in found["headline"]
    assert names[1] in found["flag_groups"][0]["name"]


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Los_Angeles"])
@pytest.mark.parametrize("as_text", [False, True])
def test_days_are_the_datas_own(detector, zone, as_text):
    times = pd.Series(pd.date_range("2025-03-08", periods=24 * 25, freq="h", tz=zone))
    batch = table(len(times), 1).assign(at=times.astype(str) if as_text else times)
    groups = detector.check(batch, by="at").to_dict()["groups"]
    expected = times.dt.strftime("%Y-%m-%d").value_counts().to_dict()
    assert {each["name"]: each["n"] for each in groups} == expected


@pytest.mark.parametrize("command", ["score m a.npy --report a.html -o a.csv", "check m a.npy"])
def test_a_terminal_is_not_flooded_with_findings(cli, command):
    vectors = np.random.default_rng(0).normal(size=(500, 30)) * np.arange(1, 31)
    oodit.Detector(["raw:knn"]).fit(pd.DataFrame(vectors).add_prefix("c")).save("m")
    np.save("a.npy", vectors + 100)
    outcome = cli(command)
    said = outcome.out + outcome.err
    assert said.count("with a mean of") <= 20
    assert "more, which the report has" in said
