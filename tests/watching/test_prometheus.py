"""Against a real Prometheus and a real Alertmanager, on loopback."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import numpy as np
import pytest
from servers import eventually, serving
from streams import eventful, webhook

import oodit

pytestmark = pytest.mark.slow
SHIPPED = Path(__file__).parents[2] / "monitoring"


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        assert not os.environ.get("CI"), f"CI installs {names[0]}"
        pytest.skip(f"{names[0]} is not on PATH")
    return found


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextlib.contextmanager
def started(address, *command):
    def is_ready():
        assert process.poll() is None
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/-/ready", trust_env=False).is_success

    listening = [*command, f"--web.listen-address={address}"]
    with subprocess.Popen(listening, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(is_ready)
            yield f"http://{address}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It holds six hours of two metrics of two hosts. Ten minutes ago, one host's load leapt."""
    folder, random, now = tmp_path_factory.mktemp("tsdb"), np.random.default_rng(0), time.time()
    times, lines = 20 * (int(now // 20) + np.arange(-1080, 30)), []
    for name in ("load", "heat"):
        for host in "ab":
            values = 10 + random.normal(size=len(times))
            values[(times > now - 600) & (times < now - 300)] += 50 * (
                (name, host) == ("load", "b")
            )
            lines += [
                f'{name}{{host="{host}"}} {v} {t}' for t, v in zip(times, values, strict=True)
            ]
    (folder / "past").write_text("\n".join([*lines, "# EOF\n"]))
    (folder / "settings.yml").write_text("")
    fill = ["tsdb", "create-blocks-from", "openmetrics", folder / "past", folder / "data"]
    subprocess.run([program("promtool"), *fill], check=True, capture_output=True)
    flags = f"--config.file={folder}/settings.yml", f"--storage.tsdb.path={folder}/data"
    with started(free_address(), program("prometheus"), *flags) as url:
        yield url


def test_a_query_is_fitted_on_and_then_watched(cli, prometheus):
    query = '{__name__=~"load|heat"}'
    past = oodit.prometheus(prometheus, query, last="5h", step="1m")
    assert set(past.columns) == {"time", "host", "load", "heat"}
    assert len(past) == 2 * 301
    oodit.Detector(time="time", series="host").fit(past[:-80]).save("m")
    with webhook() as server:
        address = prometheus.replace("//", "//user:hunter2@")
        line = "watch m", address, "--state s -o out.jsonl --once --query", query
        said = [cli(*line, "--webhook", server.url).err for _ in range(2)]
    assert re.search("6[46] new inputs", said[0])
    assert re.search(r"\b[02] new inputs", said[1])
    assert ("opened", "b", "load") in [(e["event"], e["series"], e["column"]) for e in server.got]
    written = [*map(Path.read_bytes, [Path("out.jsonl"), *Path("s").iterdir()]), said[0].encode()]
    assert b"hunter2" not in b"".join(written)


def test_a_bad_query_and_a_server_that_is_down_are_told(watch, cli, prometheus):
    cli("watch m", prometheus, "--state s --query sum(").refused("refuses the query", "parse error")
    cli("watch m", prometheus, "--state s").refused("--query")
    down = f"http://{free_address()}"
    cli("watch m", down, "--state s --query up --once").refused("does not answer")
    with pytest.raises(oodit.InputError, match="has nothing"):
        oodit.prometheus(prometheus, "absent_metric")


def test_alertmanager_gets_what_it_missed_and_resolves_what_closes(watch):
    address, rows = free_address(), eventful()
    Path("settings.yml").write_text("{route: {receiver: a}, receivers: [{name: a}]}")
    command = program("prometheus-alertmanager", "alertmanager"), "--config.file=settings.yml"
    flags = "--storage.path=alerts", "--cluster.listen-address="

    def alerts_after(count):
        rows[:count].to_csv("a.csv", index=False)
        watch("a.csv", "--alertmanager", f"http://{address}")
        found = httpx.get(f"http://{address}/api/v2/alerts", trust_env=False).json()
        return {(each["labels"]["alertname"], each["labels"].get("episode")) for each in found}

    with started(address, *command, *flags):
        # The first episode was over before it could be sent, so it is shown for a while.
        assert alerts_after(900) == {("OoditEpisode", "1"), ("OoditEpisode", "2")}
    with started(address, *command, *flags):
        assert alerts_after(910) == {("OoditEpisode", "2")}
        assert alerts_after(2000) == {("OoditRebased", None)}


def test_the_shipped_rules_fire_when_they_should():
    for check in (["check", "rules", "alerts.yml"], ["test", "rules", "alerts_test.yml"]):
        done = subprocess.run([program("promtool"), *check], cwd=SHIPPED, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_dashboard_and_the_rules_ask_for_metrics_that_exist(watch, prometheus):
    panels = json.loads((SHIPPED / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    for query in queries:
        filled = query.replace("$__rate_interval", "5m").replace("$instance", ".*")
        answer = httpx.get(f"{prometheus}/api/v1/query", params={"query": filled}, trust_env=False)
        assert answer.json()["status"] == "success"
    with serving("m", "--state", "s") as client:
        metrics = client.get("/metrics").text
    asked = set(re.findall(r"oodit_\w+", " ".join(queries) + (SHIPPED / "alerts.yml").read_text()))
    assert {name for name in asked if name not in metrics} == set()
