import json
import time
from pathlib import Path

import pytest
from streams import eventful, reading_detector, readings, told, webhook

import oodit

pytestmark = pytest.mark.usefixtures("watch")
FIELDS = {"event", "episode", "series", "start", "end", "column", "reason", "text", "id"}


def test_a_webhook_gets_each_event_once_and_in_order_though_it_fails_at_first(watch, tmp_path):
    eventful().to_csv("a.csv", index=False)
    feed = reading_detector().feed(state=tmp_path / "python")
    feed.inspect("a.csv")
    with webhook() as server:
        server.statuses += [500, 429, 200, 302, 200, 400]
        for _ in range(2):
            watch("a.csv", "--webhook", server.url)
    assert server.got == [each | {"text": f"[m] {each['text']}"} for each in feed.events]
    assert all(each.keys() == FIELDS for each in server.got)
    assert server.keys == [each["id"] for each in server.got]
    assert len(set(server.keys)) == 7


def test_an_endpoint_that_is_down_loses_nothing_and_its_secrets_stay_out_of_sight(watch):
    eventful().to_csv("a.csv", index=False)
    with webhook() as server:
        address = server.url.replace("//", "//user:hunter2@") + "/T0/hunter2?key=hunter2"
    assert len(watch("a.csv", "--webhook", address)) == 2500
    assert "does not answer" in watch.said
    assert "keeps 7 events" in watch.said
    assert b"hunter2" not in b"".join(
        [watch.said.encode(), *map(Path.read_bytes, Path("s").iterdir())]
    )
    with webhook() as server:
        watch("a.csv", "--webhook", server.url)
    assert len(server.got) == 7


def test_an_event_that_is_always_refused_blocks_no_other(watch):
    eventful().to_csv("a.csv", index=False)
    with webhook() as server:
        server.refuses = lambda body: body["episode"] == 1
        watch("a.csv", "--webhook", server.url)
    assert len(server.got) == 5
    assert watch.said.count("will not be sent again") == 2


def test_a_receiver_that_refuses_everything_loses_nothing(watch):
    eventful().to_csv("a.csv", index=False)
    with webhook() as server:
        server.refuses = lambda body: True
        watch("a.csv", "--webhook", server.url)
    with webhook() as server:
        watch("a.csv", "--webhook", server.url)
    assert len(server.got) == 7


def test_a_wrong_address_is_refused_without_being_shown(cli):
    for flag in ("--webhook", "--alertmanager"):
        outcome = cli("watch m a.csv --state s", flag, "hooks.example/hunter2")
        outcome.refused("http://")
        assert "hunter2" not in outcome.err


def test_the_datas_text_is_no_markup_for_slack(watch):
    readings(50).assign(site="<!channel> &").to_csv("a.csv", index=False)
    with webhook() as server:
        watch("a.csv", "--webhook", server.url)
    assert "&lt;!channel&gt; &amp;" in server.got[0]["text"]
    assert "<!channel> &" in server.got[0]["reason"]


def test_silence_is_told_once_and_so_is_its_end(watch):
    readings(5).to_csv("a.csv", index=False)
    with webhook() as server:
        watch("a.csv", "--webhook", server.url)
        time.sleep(0.2)
        watch("a.csv", "--silence never --webhook", server.url)
        assert server.got == []
        for _ in range(2):
            watch("a.csv", "--silence 0.1s --webhook", server.url)
        readings(9).to_csv("a.csv", index=False)
        watch("a.csv", "--webhook", server.url)
    assert told(server.got) == [("opened", None), ("closed", None)]
    assert "silent" in server.got[0]["text"]


def test_results_are_appended_as_json_lines_and_a_foreign_file_is_left_alone(cli):
    for count in (3, 5):
        readings(5)[:count].to_csv("a.csv", index=False)
        assert cli("watch m a.csv --state s -o out.jsonl --once").code == 0
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [row["id"] for row in rows] == [0, 1, 2, 3, 4]
    assert list(rows[0]) == [*oodit.load("m").inspect("a.csv"), "frozen_p_value"]
    Path("mine.csv").write_text("my,own\n")
    cli("watch m a.csv --state s -o mine.csv --once").refused("mine.csv", "something else")
    cli("watch m a.csv --state s -o out.parquet --once").refused(".jsonl")
    cli("watch m a.csv --state s -o a.csv --once").refused("also an input")


def test_a_state_in_use_is_refused(cli):
    readings(5).to_csv("a.csv", index=False)
    with reading_detector().feed(state="s"):
        cli("watch m a.csv --state s --once").refused("Another watch")
    assert len(cli("watch m a.csv --state s --once").table) == 5
