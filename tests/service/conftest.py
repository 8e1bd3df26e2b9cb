import contextlib

import pytest
import uvicorn
from fastapi.testclient import TestClient
from spies import run_program


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """From a detector to a client of the app that `oodit serve` hands uvicorn, in this process."""
    apps = []
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, _: apps.append(server.config.app))
    with contextlib.ExitStack() as stack:

        def start(detector, *flags, token=""):
            detector.save(path := tmp_path / "served.oodit")
            monkeypatch.setenv("OODIT_TOKEN", token)
            assert run_program("serve", str(path), "--port=0", *flags) == 0
            return stack.enter_context(TestClient(apps.pop(), base_url="http://localhost:8000"))

        yield start
