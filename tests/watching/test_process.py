"""A real `oodit watch`, in a process of its own."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from servers import eventually
from streams import eventful, readings, webhook

import oodit

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("watch")]


@contextlib.contextmanager
def running(line, **options):
    command = [sys.executable, "-m", "oodit", "watch", "m", *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def lines_in(path):
    return Path(path).read_bytes().count(b"\n") if os.path.exists(path) else 0


def test_kills_change_neither_the_results_nor_the_events(cli):
    os.mkdir("in")
    for number, rows in enumerate(np.array_split(np.arange(2500), 100)):
        eventful().iloc[rows].to_csv(f"in/{number}.csv", index=False)
    with webhook() as server:
        assert cli("watch m in --state a -o a.csv --once --webhook", server.url).code == 0
        events, server.got = server.got, []
        for count in (310, 1250, 2210):
            with running(f"in --state b -o b.csv --webhook {server.url}"):
                eventually(lambda count=count: lines_in("b.csv") >= count)
        assert cli("watch m in --state b -o b.csv --once --webhook", server.url).code == 0
    assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()
    assert list({each["id"]: each for each in server.got}.values()) == events


@pytest.mark.parametrize(
    ("limit", "full"), [(60_000, "Cannot use the state"), (3_500_000, "b.csv")]
)
def test_a_full_disk_stops_it_cleanly_and_it_goes_on_afterwards(cli, limit, full):
    readings(4000, 1).to_csv("a.csv", index=False)
    assert cli("watch m a.csv --state a -o expected.csv --once").code == 0
    earlier = Path("expected.csv").read_text().partition("\n")[0] + "\n" + "x" * 3_400_000 + "\n"
    Path("b.csv").write_text(earlier)

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    with running("a.csv --state b -o b.csv --once", preexec_fn=limited) as process:
        said = process.stderr.read()
        assert process.wait() == 2
    assert full in said
    assert "Traceback" not in said
    assert cli("watch m a.csv --state b -o b.csv --once").code == 0
    expected = Path("expected.csv").read_text().partition("\n")[2]
    assert Path("b.csv").read_text().removeprefix(earlier) == expected


def test_a_pipe_with_a_page_a_new_model_and_a_clean_stop(cli):
    lines = eventful().to_csv(index=False).splitlines(keepends=True)
    with running("- --state s -o out.csv --port 0", stdin=subprocess.PIPE) as process:
        client = httpx.Client(base_url=process.stderr.readline().split()[-1], trust_env=False)
        print("".join(lines[:901]), end=lines[901][:9], file=process.stdin, flush=True)
        eventually(lambda: lines_in("out.csv") == 901)
        cli("watch m - --state s").refused("Another watch")
        trial = client.post("/score", json={"inputs": readings(3).to_dict("records")})
        assert len(trial.json()["results"]) == 3
        metrics = client.get("/metrics").text
        assert "oodit_open_episodes 1.0" in metrics
        assert 'oodit_events_total{event="opened"} 2.0' in metrics
        assert "Episode 2 opened at input 700" in client.get("/recent").json()["standing"]

        oodit.Detector().fit(eventful()[1000:2000]).save("m")
        eventually(lambda: 'outcome="loaded"} 1.0' in client.get("/metrics").text)
        print(lines[901][9:], end="", file=process.stdin, flush=True)
        eventually(lambda: lines_in("out.csv") == 902)
        print("".join(lines[902:1001]), end="", file=process.stdin, flush=True)
        eventually(lambda: lines_in("out.csv") == 1001)
        process.send_signal(signal.SIGTERM)
        assert "1,000 new inputs" in process.stderr.read()
        assert process.wait() == 0
    table = pd.read_csv("out.csv")
    assert table.id.tolist() == list(range(1000))
    np.testing.assert_allclose(
        table.score[901:], oodit.load("m").outlier_score(eventful()[901:1000])
    )
