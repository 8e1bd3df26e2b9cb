"""What needs a real process: its socket, its signals, and its model file."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import blobs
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
            eventually(lambda: 'reloads_total{outcome="refused"}' in client.get("/metrics").text)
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
def test_another_address_warns_without_a_token(model):
    with serving("m", "--host", "0.0.0.0") as client:
        assert "OODIT_TOKEN" in client.said
        assert client.get("/info", headers={"Host": "models.example.test"}).status_code == 200


def test_a_port_in_use_is_told_before_the_model_is_read(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli(f"serve absent --port {taken.getsockname()[1]}").refused("Cannot listen")
