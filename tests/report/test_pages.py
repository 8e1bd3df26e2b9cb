"""The reports, in a real browser."""

import contextlib
import re
from pathlib import Path

import pytest
from samples import birds, photo, photo_folder
from sensors import cut, sensors

import oodit

ATTACK = "<script>window.ran=1</script><img src=x onerror='window.ran=1'>"


@contextlib.contextmanager
def opened(browser, path):
    """At phone width, where nothing may overflow, fail or be fetched."""
    page, faults = browser.new_page(viewport={"width": 375, "height": 800}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request",
        lambda r: r.url.startswith("data:") or r.is_navigation_request() or faults.append(r.url),
    )
    page.goto(Path(path).resolve().as_uri())
    yield page
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert faults == []
    page.close()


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
        assert "nearest training examples" in text
        assert page.inner_text("#flagged") == str((p_values <= 0.05).sum())
        page.press("#alpha", "End")
        assert (page.inner_text("#shown-alpha"), page.inner_text("#flagged")) == (
            "0.3",
            str((p_values <= 0.3).sum()),
        )
        assert page.locator("circle.flagged").count() == (p_values <= 0.3).sum()


def test_an_image_report(cli, browser):
    photo_folder(Path("train"), 40)
    photo_folder(Path("new"), 4, first_seed=100)
    photo(0, tint=(0, 1, 0)).save(Path("new") / "<img src=x onerror=ran=1>.png")
    Path("new/<script>.jpg").write_text("broken")
    for flag, pictures in [("--examples", 6), ("--no-examples", 3)]:
        cli("fit train --view pca:residual -o m", flag)
        cli("score m new --report r.html --fdr 0.5")
        with opened(browser, "r.html") as page:
            assert "<img src=x onerror=ran=1>.png" in page.inner_text("article")
            assert (
                page.inner_text("body").count("Caught by") == int(page.inner_text("#flagged")) < 5
            )
            assert "<script>.jpg" in page.inner_text("table")
            assert page.locator("article").first.locator("img").count() == pictures


def test_a_series_report_keeps_a_lone_peak_and_marks_its_episode(cli, browser):
    train, later = cut(sensors(21_000).assign(machine=ATTACK), 1000)
    later.loc[15_000, "flow"] = 123
    oodit.Detector(time="time", series="machine", alpha=0.002).fit(train).save("m")
    later.to_csv("later.csv", index=False)
    episodes = cli("score m later.csv --report r.html").table.episode
    assert Path("r.html").stat().st_size < 200_000
    with opened(browser, "r.html") as page:
        assert f"in {episodes.nunique()} episodes" in page.inner_text("h1")
        assert "to 123" in page.inner_text(".timeline")
        assert ATTACK in page.inner_text(".timeline")
        assert page.inner_text(".episodes tbody td") == f"{episodes[15_000]:.0f}"
        assert re.search(r"L449 \d+V0L", page.get_attribute(".timeline path", "d"))
        assert page.locator(".timeline svg").first.locator('rect.blamed[x^="448"]').count()


def test_a_scan_report(cli, browser):
    table = birds(200).replace({"Adelie": ATTACK}).assign(name=[f"{ATTACK}{n}" for n in range(200)])
    table.loc[5, "wing_mm"], table.loc[199] = 999, table.loc[0]
    table.loc[table.mass_g.idxmax(), "species"] = "Chinstrap"
    table.to_csv("birds.csv", index=False)
    cli("scan birds.csv --label species --id name --report r.html")
    with opened(browser, "r.html") as page:
        assert page.inner_text("#outliers ~ .grid mark") == "999"
        cards = page.locator("#labels ~ .grid article").all_inner_texts()
        assert any(f"looks like {ATTACK}" in card for card in cards)
        assert f"a copy of {ATTACK}0" in page.inner_text("#duplicates ~ .grid article")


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
    rows = birds(600).rename(columns={"island": ATTACK})
    detector = oodit.Detector().fit(rows[:300], "species")
    batch = rows[300:].assign(shop=[ATTACK, "north"] * 150)
    batch.loc[batch.shop == ATTACK, ATTACK] = None
    detector.check(batch, by="shop").to_html("check.html")
    with opened(browser, "check.html") as page:
        assert page.inner_text("h1") == "Failed: 1 of 2 groups changed"
        assert page.locator(".groups .failed").count() == 1
        assert f"{ATTACK}: 50% empty (known: 0%)" in page.inner_text("ol")
        assert "0% → 50%" in page.locator(".pairs").first.inner_text()
