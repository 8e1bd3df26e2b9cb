"""What needs a real process: its socket, its signals, and its model file."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import blobs
from sensors import cut, fleet
from servers import eventually, serving

import oodit

ROW = {"inputs": blobs(1, seed=1)[0].tolist()}


@pytest.mark.slow
def test_a_new_model_is_picked_up_and_a_damaged_one_is_not(model, tmp_path):
    statuses, going = [], [True]
    with serving("m") as client, ThreadPoolExecutor(1) as pool:

        def traffic():
            while going:
                statuses.append(client.post("/score", json=ROW).status_code)

        running = pool.submit(traffic)
        try:
            (tmp_path / "m").write_bytes((tmp_path / "m").read_bytes()[:999])
            eventually(lambda: '_total{outcome="refused"} 0' not in client.get("/metrics").text)
            assert client.get("/info").json()["n_training"] == 300
            assert "old model still serves" in client.get("/recent").text
            oodit.Detector("raw:knn").fit(blobs(50)[0]).save("m")
            eventually(lambda: client.get("/info").json()["n_training"] == 50)
        finally:
            going.clear()
        running.result()
    assert set(statuses) == {200}


def test_sigterm_finishes_a_request_in_flight(model):
    body = json.dumps(ROW).encode()
    head = f"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with (
        serving("m") as client,
        socket.create_connection(("127.0.0.1", client.base_url.port)) as line,
    ):
        assert client.said.startswith("Serving on http://127.0.0.1:")
        line.sendall(
            f"{head}Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        assert b"100 Continue" in line.recv(99)
        client.process.terminate()

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", client.base_url.port))

        eventually(is_closed)
        line.sendall(body)
        assert b'"verdict": "known"' in line.makefile("rb").read()
        assert client.process.wait(60) == 0


@pytest.mark.slow
def test_another_address_gets_a_token_and_a_link(model):
    with serving("m", "--host", "0.0.0.0") as client:
        (token,) = re.findall(r"Authorization: Bearer (\w{48})\n", client.said)
        assert f"http://localhost:{client.base_url.port}/?token={token}\n" in client.said
        assert client.get("/info").status_code == 401
        assert client.post("/score", json=ROW).status_code == 401
        headers = {"Host": "models.example.test", "Authorization": f"Bearer {token}"}
        assert client.get("/info", headers=headers).json()["n_training"] == 300
        assert "Try it" in client.get(f"/?token={token}", follow_redirects=True).text
        assert client.get("/info").status_code == 200


@pytest.mark.slow
def test_a_token_that_was_given_is_used_and_not_printed(model):
    with serving("m", "--host", "0.0.0.0", token="secret") as client:
        assert not re.search("secret|token", client.said)
        assert client.get("/info", auth=("", "secret")).status_code == 200


@pytest.mark.slow
def test_a_new_model_keeps_the_past_of_a_series_if_it_reads_rows_alike(tmp_path):
    train, later = cut(fleet(300, "ab").astype({"time": str}), 560)
    rows, path = later.to_dict("records"), tmp_path / "m"

    def scores_after(count, train, rows):
        """By a model that has just taken over."""
        detector = oodit.Detector(time="time", series="machine", random_state=count).fit(train)
        detector.save(path)
        eventually(lambda: f'_total{{outcome="loaded"}} {count}' in client.get("/metrics").text)
        found = client.post("/score", json={"inputs": rows}).json()["results"]
        return detector, [result["score"] for result in found]

    oodit.Detector(time="time", series="machine").fit(train).save(path)
    with serving(path) as client:
        client.post("/score", json={"inputs": rows[:20]})
        detector, found = scores_after(1, train, rows[20:30])
        assert found == pytest.approx(detector.outlier_score(later)[20:30], rel=1e-4)
        assert found != pytest.approx(detector.outlier_score(later[20:30]), rel=1e-4)
        detector, found = scores_after(2, train[train.columns[::-1]], rows[30:])
        assert found == pytest.approx(detector.outlier_score(later[30:]), rel=1e-4)


def test_a_port_in_use_is_told_before_the_model_is_read(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli(f"serve absent --port {taken.getsockname()[1]}").refused("Cannot listen")
