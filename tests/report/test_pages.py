"""The reports, in a real browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pages import downloaded, is_on_screen, opened, rows
from samples import birds, photo, photo_folder
from sensors import cut, sensors

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
ATTACK = "<script>window.ran=1</script><img src=x onerror='window.ran=1'>"
RESULTS = "#results-table"


def test_a_table_report_and_its_slider(cli, browser):
    birds(300).assign(name="x").to_csv("train.csv", index=False)
    new = birds(200, seed=1).assign(name=ATTACK)
    new.loc[:59, "island"] = ATTACK
    new.to_csv("new.csv", index=False)
    cli("fit train.csv --label species --id name -o m")
    p_values = cli("score m new.csv --report r.html").table.p_value
    with opened(browser, "r.html") as page:
        text = page.inner_text("body")
        assert ATTACK in text
        assert "has shifted" in text
        assert "known: " in text
        assert page.inner_text("#flagged") == str((p_values <= 0.05).sum())
        page.press("#alpha", "End")
        assert (page.inner_text("#shown-alpha"), page.inner_text("#flagged")) == (
            "30%",
            str((p_values <= 0.3).sum()),
        )
        assert page.locator("circle.flagged").count() == (p_values <= 0.3).sum()
        assert (downloaded(page, RESULTS).verdict == "unknown").sum() == (p_values <= 0.3).sum()


def test_an_image_report(cli, browser):
    photo_folder(Path("train"), 40)
    photo_folder(Path("new"), 4, first_seed=100)
    photo(0, tint=(0, 1, 0)).save(Path("new") / "<img src=x onerror=ran=1>.png")
    Path("new/<script>.jpg").write_text("broken")
    for flag, pictures in [("--examples", 6), ("--no-examples", 3)]:
        cli("fit train --view pca:residual -o m", flag)
        cli("score m new --report r.html --fdr 0.5")
        with opened(browser, "r.html") as page:
            broken, strangest, *_ = rows(page, RESULTS).all()
            assert "<script>.jpg" in broken.inner_text()
            assert "<img src=x onerror=ran=1>.png" in strangest.inner_text()
            flagged = page.locator(f"{RESULTS} .tag.unknown").count()
            assert flagged == int(page.inner_text("#flagged")) < 5
            strangest.locator("summary").click()
            strangest.get_by_text("Caught by").wait_for()
            assert strangest.locator(".strip img").count() == pictures


def test_a_series_report_keeps_a_lone_peak_and_marks_its_episode(cli, browser):
    table = sensors(21_000).assign(machine=ATTACK)
    train, later = cut(table.assign(time=table.time.astype(str) + "+05:30"), 1000)
    later.loc[15_000, "flow"] = 123
    oodit.Detector(time="time", series="machine", alpha=0.002).fit(train).save("m")
    later.to_csv("later.csv", index=False)
    episodes = cli("score m later.csv --report r.html").table.episode
    with opened(browser, "r.html") as page:
        assert f"in {episodes.nunique()} episodes" in page.inner_text("h1")
        assert "to 123" in page.inner_text(".timeline")
        assert ATTACK in page.inner_text(".timeline")
        assert len(page.inner_html(".timeline")) < 100_000
        listed = downloaded(page, "#episodes-table")
        assert (listed.episode[0], len(listed)) == (episodes[15_000], episodes.nunique())
        assert listed.start[0] == later.time[15_000] == page.inner_text(f"{RESULTS} td.input b")
        assert re.search(r"L449 \d+V0L", page.get_attribute(".timeline path", "d"))
        assert page.locator(".timeline svg").first.locator('rect.blamed[x^="448"]').count()


def test_a_scan_report(cli, browser):
    table = birds(200).replace({"Adelie": ATTACK}).assign(name=[f"{ATTACK}{n}" for n in range(200)])
    table.loc[5, "wing_mm"], table.loc[199] = 999, table.loc[0]
    table.loc[table.mass_g.idxmax(), "species"] = "Chinstrap"
    table.to_csv("birds.csv", index=False)
    cli("scan birds.csv --label species --id name --report r.html")
    with opened(browser, "r.html") as page:
        assert page.inner_text("#outliers-table mark") == "999"
        assert f"looks like {ATTACK}" in page.inner_text("#wrong_labels-table")
        assert f"a copy of {ATTACK}0" in page.inner_text("#duplicates-table")


def test_a_scan_lists_every_copy_by_its_line(cli, browser):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=[*"abc"])
    pd.concat([table, table[:250]]).to_csv("t.csv", index=False)
    cli("scan t.csv --report r.html")
    with opened(browser, "r.html") as page:
        copies = downloaded(page, "#duplicates-table").sort_values("line")
    assert list(copies.line) == list(range(302, 552))
    assert all(map(str.endswith, copies.reason, (f"a copy of line {n}" for n in range(2, 252))))


@pytest.mark.parametrize("with_unknown", [True, False])
def test_an_audit_report(browser, tmp_path, with_unknown):
    train = birds(200).replace({"Biscoe": ATTACK, "Adelie": ATTACK})
    unknown = {ATTACK: birds(60, seed=1)} if with_unknown else None
    report = oodit.audit(train, "species", ["pca:knn", "raw:knn", "raw:kde"], unknown)
    report.to_html(tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert page.inner_text("h1") == report.to_dict()["headline"].replace("`", "")
        assert ATTACK in page.inner_text("body")
        assert ("The forgotten inputs" in page.inner_text("body")) == with_unknown
    assert report._repr_html_().count("<") == 2  # one frame, and nothing that leaks from it


def test_a_check_report(browser, cli):
    table = birds(600).rename(columns={"island": ATTACK})
    detector = oodit.Detector().fit(table[:300], "species")
    batch = table[300:].assign(shop=[ATTACK, "north"] * 150)
    batch.loc[batch.shop == ATTACK, ATTACK] = None
    detector.check(batch, by="shop").to_html("check.html")
    with opened(browser, "check.html") as page:
        where = f"where shop is {ATTACK}"
        assert page.inner_text("h1") == f"Failed: {ATTACK} changed {where} (1 of 2 groups failed)"
        assert page.locator(".groups .failed").count() == 1
        assert f"{ATTACK}: 100% empty (known: 0%), {where}" in page.inner_text("ol")
        assert "0% → 100%" in page.locator(".pairs").first.inner_text()


def test_every_result_can_be_paged_sorted_filtered_and_downloaded(cli, browser):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 20))).add_prefix("c")
    oodit.Detector("raw:knn").fit(table[:400]).save("m")
    table.loc[400:523, "c17"] += 50
    table[400:].to_csv("=new.csv", index=False)
    expected = cli("score m =new.csv --report r.html").table.sort_values("score", ascending=False)
    flagged = expected[expected.verdict == "unknown"]
    with opened(browser, "r.html") as page:
        first, shown = rows(page, RESULTS).first, page.locator(RESULTS)
        assert f"line {expected.id.iloc[0] + 2}\nin =new.csv" in first.inner_text()
        assert first.locator(".cells tbody tr").count() == 20
        assert first.locator(".cells tbody th").first.inner_text() == "c17"
        assert is_on_screen(first.locator("mark"))
        assert is_on_screen(first.locator("td.prose"))
        shown.locator("select").select_option("unknown")
        seen = shown.locator("td.input > b").all_inner_texts()
        while shown.get_by_text("Next").is_enabled():
            shown.get_by_text("Next").click()
            seen += shown.locator("td.input > b").all_inner_texts()
        assert seen == [f"line {row + 2}" for row in flagged.id]
        assert rows(page, RESULTS).last.locator("summary").count() == 1
        for ids in (sorted(flagged.id), sorted(flagged.id)[::-1]):
            shown.get_by_role("button", name="input").click()
            assert list((saved := downloaded(page, RESULTS)).id) == ids
        assert set(saved.source) == {"'=new.csv"}  # no spreadsheet takes it for a formula
        shown.get_by_placeholder("Filter").fill("LINE 101")
        assert shown.locator("td.input > b").all_inner_texts() == ["line 101"]


def test_a_long_vector_shows_all_its_values(browser, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(130, 784)) * (np.arange(784) >= 100)
    vectors[129, 500] = 1234
    report = oodit.score_report(oodit.Detector("raw:knn").fit(vectors[:100]), vectors[100:])
    report.to_html(tmp_path / "r.html")
    with opened(browser, tmp_path / "r.html") as page:
        first = rows(page, RESULTS).first
        assert "index 29" in first.inner_text()
        assert "[500]\xa01234" in first.locator(".values").inner_text()
        assert "784 values from" in first.locator(".excerpt").last.inner_text()


def test_a_failed_check_names_every_column_with_its_own_day(cli, browser):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1600, 6)), columns=[*"abcdef"])
    oodit.Detector("raw:knn").fit(table[:1000]).save("m")
    days, batch = np.repeat(range(15, 21), 100), table[1000:].copy()
    batch["at"] = [f"2025-03-{day}T00:30:00+01:00" for day in days]
    batch.loc[days == 17, [*"abcd"]] += 5
    batch.loc[days == 19, "e"] += 5
    batch.to_csv("batch.csv", index=False)
    said = cli("check m batch.csv --by at --report r.html")
    assert "ignoring" not in said.err
    with opened(browser, "r.html") as page:
        headline = page.inner_text("h1")
        assert headline in said.out
        assert re.match(
            r"Failed: [a-d], [a-d], [a-d] and [a-d] changed, first on 2025-03-17", headline
        )
        assert "5 of 6\ncolumns changed" in page.inner_text(".stats")
        assert re.search(r"batch\.csv.*Model: m,", page.inner_text(".about"))
        columns = downloaded(page, "#columns-table").set_index("name").groups.dropna()
        assert columns.to_dict() == dict.fromkeys("abcd", "2025-03-17") | {"e": "2025-03-19"}
        assert is_on_screen(rows(page, "#groups-table").first.locator("td.lines"))
    assert re.search(r"\n  e: .*, on 2025-03-19\n", said.out)


def test_a_warning_reaches_the_page_and_takes_its_green(cli, browser):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=[*"abc"])
    detector = oodit.Detector("raw:knn").fit(table[:400])
    for batch, status in [(table[400:], "ok"), (table[400:].assign(**{ATTACK: 1}), "caution")]:
        for report in (oodit.score_report(detector, batch), detector.check(batch)):
            report.to_html("r.html")
            with opened(browser, "r.html") as page:
                top = page.inner_text(f".verdict.{status}")
                assert ("ignoring the column" in top) == (status == "caution")
