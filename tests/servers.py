"""A real `oodit serve`, in a process of its own, on a free port of loopback."""

import contextlib
import os
import subprocess
import sys
import time

import httpx


@contextlib.contextmanager
def serving(model, *options, token=None):
    """Gives a client, which also has the server's `process` and what it `said` at its start."""
    command = [sys.executable, "-m", "oodit", "serve", str(model), "--port", "0", *options]
    environment = os.environ | {"OODIT_TOKEN": token or ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = ""
            while "Serving on" not in said:
                line = process.stderr.readline()
                assert line, said
                said += line
            address = f"http://127.0.0.1:{said.rpartition(':')[2].strip()}"
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                client.process, client.said = process, said
                yield client
        finally:
            process.terminate()


def mark_flag(client, number, mark):
    """As the page marks one of the latest flags."""
    flags = {flag["number"]: flag for flag in client.get("/recent").json()["flags"]["new"]}
    return client.post("/marks", json={"keys": [flags[number]["key"]], "mark": mark})


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
