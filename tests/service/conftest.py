import contextlib
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import oodit
from oodit.service.app import Service


@pytest.fixture
def serve(tmp_path):
    """From a detector to a client of its service, in this process."""
    with contextlib.ExitStack() as stack:

        def start(detector, window=500, recent=100, token=None):
            detector.save(path := Path(tmp_path, "served.oodit"))
            service = Service(path, lambda: oodit.load(path, warm=True), window, recent)
            client = TestClient(service.app(token, True), base_url="http://localhost:8000")
            client.service = service
            return stack.enter_context(client)

        yield start
