"""The service's page, in a real browser, at a phone's width."""

import contextlib
import json
import signal
from pathlib import Path

import pytest
from pages import downloaded, expect, rows, visiting
from samples import birds, photo_folder, sentences
from servers import serving
from streams import eventful, reading_detector

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
ATTACK = "<img src=x onerror='window.ran=1'>"


@contextlib.contextmanager
def page_of(browser, detector, *options, token=None):
    detector.save("m")
    login = token and {"username": "", "password": token}
    with (
        serving("m", *options, token=token) as client,
        visiting(browser, str(client.base_url), http_credentials=login) as page,
    ):
        page.client = client
        yield page


def send(client, table):
    assert client.post("/score", json={"inputs": table.to_dict("records")}).status_code == 200


def saved(client, mark):
    return [*map(json.loads, client.get(f"/feedback/{mark}.jsonl").text.splitlines())]


def holding_a_trial(page, start):
    """Gives the request, which waits until it is let go on."""
    held = []
    page.route("**/try?*", lambda route: held.append(route), times=1)
    start()
    while not held:
        page.wait_for_timeout(20)
    return held[0]


def drop(page, *paths):
    """As from a file manager."""
    data = {"items": [], "files": [str(Path(path).resolve()) for path in paths]}
    session, where = page.context.new_cdp_session(page), {"x": 100, "y": 100}
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "data": data | {"dragOperationsMask": 1}, **where}
        session.send("Input.dispatchDragEvent", event)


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
        expect(page.locator("#marks [aria-pressed=true]")).to_have_text("It is bad")
        with page.expect_download() as download:
            page.get_by_text("bad.jsonl (1)").press("Enter")
        download.value.save_as("bad.jsonl")
    assert cli("update m --unknown bad.jsonl -o new").code == 0


def test_text_and_the_busy_and_error_states(browser, cli):
    texts, labels = sentences(100)
    with page_of(browser, oodit.Detector("raw:knn").fit(texts, labels)) as page:
        page.clock.install()
        page.reload()
        page.click("text=Score it")
        expect(page.locator("#status")).to_have_text("There is nothing to score yet.")
        page.fill("#typed", ATTACK)
        held = holding_a_trial(page, lambda: page.click("text=Score it"))
        expect(page.locator("#status")).to_have_text("Scoring…")
        held.continue_()
        expect(page.locator("#results td.input .excerpt")).to_have_text(ATTACK)
        page.fill("#typed", texts[0])
        page.click("text=Score it")
        expect(page.locator("#status")).to_have_text("1 input: 1 known.")
        expect(page.locator("#results td.prose")).to_contain_text(f'nearest known: "{texts[0]}"')
        page.set_input_files(
            "#files", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2"}
        )
        expect(page.locator("#results")).to_contain_text("a.csv has no column 'text'")
        page.client.process.send_signal(signal.SIGSTOP)  # it takes requests, and never answers
        try:
            page.click("text=Score it")
            for _ in range(12):  # a minute
                page.clock.run_for(5000)
            expect(page.locator("#status.error")).to_contain_text("does not answer")
            expect(page.locator("#standing .alarm")).to_contain_text("does not answer")
        finally:
            page.client.process.send_signal(signal.SIGCONT)


def test_a_dropped_folder_with_strays_a_second_drop_and_a_new_rate(browser, cli):
    known = photo_folder(Path("known"), 40, size=(16, 16))
    photo_folder(Path("new"), 57, size=(16, 16), first_seed=100)
    strays = ["new/Thumbs.db", "new/broken.png", "new/scan.pdf"]
    for name in strays:
        Path(name).write_text("no picture")
    detector = oodit.Detector(["pca:knn", "pca:residual"]).fit(known)
    with page_of(browser, detector) as page:
        held = holding_a_trial(page, lambda: drop(page, "new"))
        drop(page, next(known.rglob("*.*")))
        expect(page.locator("#status")).to_have_text("Scoring part 1 of 5…")
        held.continue_()
        expect(page.locator("#status")).to_contain_text("61 inputs")
        expect(page.locator("#results img[alt=where]").first).to_be_visible()
        found = downloaded(page, "#results")
        assert (len(found), sorted(found.id[found.verdict == "unreadable"])) == (61, strays)
        page.fill("#alpha", "0.5")
        page.press("#alpha", "Enter")
        flagged = (found.p_value <= 0.5).sum()
        expect(page.locator("#status")).to_contain_text(f"61 inputs: {flagged} unknown")
        assert 'oodit_inputs_total{verdict="unknown"} 0.0' in page.client.get("/metrics").text


def test_marks_land_on_their_own_rows_across_a_restart_and_can_be_reviewed(
    browser, cli, bird_detector
):
    wrong = birds(126, seed=1).assign(mass_g=range(90_000, 90_126))
    wrong[2:].to_csv("wrong.csv", index=False)
    with page_of(browser, bird_detector) as page:
        send(page.client, wrong[:1])
        page.reload()
        page.set_input_files("#files", "wrong.csv")
        expect(page.locator("#status")).to_contain_text("124 inputs: 124 unknown")
        expect(rows(page, "#flags")).to_contain_text("90,000")
        page.route("**/recent?*", lambda route: route.abort())  # so that the old flag stays
        page.client.process.terminate()
        page.client.process.wait()
        with serving("m", f"--port={page.client.base_url.port}") as client:
            send(client, wrong[1:2])
            page.click("#flags [data-mark=fine]")
            expect(rows(page, "#flags")).to_contain_text("no longer kept")
            assert saved(client, "fine") == []
            page.unroute("**/recent?*")
            expect(page.locator("#flags")).to_contain_text("90,001")  # though the focus is there

            page.once("dialog", lambda question: question.accept())
            page.locator("#results").get_by_text("Mark these flags as bad").click()
            expect(page.locator("#bad")).to_have_text("124")
            first = rows(page, "#marks").first
            line = int(first.locator("td.input b").inner_text().split()[1])
            first.locator("[data-mark=fine]").click()
            expect(page.locator("#bad")).to_have_text("123")
            assert [int(row["mass_g"]) for row in saved(client, "fine")] == [90_000 + line]
            assert len(downloaded(page, "#marks")) == 124

            page.once("dialog", lambda question: question.dismiss())
            page.click("#clear")
            assert len(saved(client, "bad")) == 123
            page.once("dialog", lambda question: question.accept())
            page.click("#clear")
            expect(page.locator("#marks")).to_contain_text("Nothing is marked yet")
            assert saved(client, "bad") == saved(client, "fine") == []


def test_open_alerts_events_and_the_timeline(browser, cli):
    with page_of(browser, reading_detector(), "--state=s") as page:
        send(page.client, eventful()[:760])
        page.reload()
        expect(page.locator("#standing .alarm h2")).to_have_text("1 alert is open")
        expect(page.locator("#standing li").first).to_contain_text("opened at input 700")
        expect(page.locator("#events span.tag")).to_have_text(["opened", "closed", "opened"])
        expect(page.locator(".stretches b")).to_have_count(2)
        expect(rows(page, "#flags").first).to_contain_text("input 759")
        assert len(downloaded(page, "#flags")) == 100
        send(page.client, eventful()[760:1500])
        expect(page.locator("#standing .verdict.caution")).to_contain_text("changed since the fit")
