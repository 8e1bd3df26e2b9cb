"""The service's page, in a real browser, at a phone's width."""

import contextlib

import pytest
from playwright.sync_api import expect
from samples import birds, photo_folder, sentences
from servers import serving

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
ATTACK = "<img src=x onerror='window.ran=1'>"
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def page_of(browser, detector, token=None):
    detector.save("m")
    with serving("m", token=token) as client:
        login = token and {"username": "", "password": token}
        page = browser.new_page(viewport={"width": 375, "height": 800}, http_credentials=login)
        address, faults = str(client.base_url), []
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address)
        page.server = client.process
        yield page
        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert faults == []
        page.close()


def test_a_row_by_keyboard_alone_and_its_mark(browser, cli, bird_detector):
    row = birds(1, seed=1).drop(columns="species").assign(site=ATTACK).iloc[0]
    with page_of(browser, bird_detector, token="secret") as page:
        expect(page.locator("#traffic")).to_contain_text("No input has arrived")
        expect(page.locator("#flags")).to_contain_text("Nothing has been flagged")
        for cell in row:
            page.keyboard.press("Tab")
            page.keyboard.type(str(cell))
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("1 input: 1 unknown.")
        expect(page.locator("#results mark")).to_contain_text("<img src=x")
        while page.evaluate("document.activeElement.dataset.mark") != "bad":
            page.keyboard.press("Tab")
        page.keyboard.press("Space")
        expect(page.locator("#flags [aria-pressed=true]")).to_have_text("It is bad")
        with page.expect_download() as download:
            page.get_by_text("bad.jsonl (1)").press("Enter")
        download.value.save_as("bad.jsonl")
    assert cli("update m --unknown bad.jsonl -o new").code == 0


def test_text_and_the_busy_and_error_states(browser, cli):
    with page_of(browser, oodit.Detector("raw:knn").fit(*sentences(100))) as page:
        page.click("text=Score it")
        expect(page.locator("#status")).to_have_text("There is nothing to score yet.")
        held = []
        page.route("**/score?*", lambda route: held.append(route), times=1)
        page.fill("#typed", ATTACK)
        page.click("text=Score it")
        expect(page.locator("#status")).to_have_text("Scoring…")
        while not held:
            page.wait_for_timeout(20)
        held[0].continue_()
        expect(page.locator("#results .excerpt")).to_have_text(ATTACK)
        page.set_input_files(
            "#files", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2"}
        )
        expect(page.locator("#status.error")).to_contain_text("a.csv has no column 'text'")
        page.server.terminate()
        expect(page.locator("#offline")).to_contain_text("does not answer")


def test_photos_get_heat_maps(browser, cli, tmp_path):
    known = photo_folder(tmp_path / "known", 40, size=(16, 16))
    (tmp_path / "broken.png").write_text("no picture")
    with page_of(browser, oodit.Detector(["pca:knn", "pca:residual"]).fit(known)) as page:
        page.set_input_files("#files", [next(known.rglob("*.*")), tmp_path / "broken.png"])
        expect(page.locator("#status")).to_contain_text("1 unreadable")
        expect(page.locator("#results img[alt=where]")).to_be_visible()
        expect(page.locator("#results table")).to_contain_text("broken.png")
