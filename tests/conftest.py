import io
import os
import shutil
import tomllib
import uuid
from pathlib import Path
from typing import NamedTuple

import data_servers
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from samples import MIXED, birds, blobs
from spies import offer, run_program

import oodit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out))

    def refused(self, *words):
        assert self.code == 2, self.err
        assert "Traceback" not in self.err
        for word in words:
            assert str(word) in self.err


def pytest_collection_modifyitems(items):
    """The examples in the docs, and whatever opens a browser, are slow without saying so."""
    for item in items:
        is_example = item.path.name == "test_docs.py" and "cli" in item.fixturenames
        if is_example or "browser" in item.fixturenames:
            item.add_marker("slow")


@pytest.fixture
def offline(monkeypatch, tmp_path_factory):
    """The Hugging Face hub cannot be asked, and nothing is in its cache."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    empty = tmp_path_factory.getbasetemp() / "no-hub-cache"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(empty))


@pytest.fixture(autouse=True)
def _quick_tests_download_nothing(request):
    if request.node.get_closest_marker("slow") is None:
        request.getfixturevalue("offline")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        split = (word.split() if isinstance(word, str) else [str(word)] for word in words)
        code = run_program(*(part for parts in split for part in parts))
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("model"), blobs(300)
    np.savez(folder / "train.npz", x=X, y=y)
    np.save(folder / "new.npy", MIXED)
    assert run_program("fit", str(folder / "train.npz"), "-o", str(folder / "m")) == 0
    return folder


@pytest.fixture
def model(cli, model_folder):
    """The command line has fitted `m` on `train.npz`. `new.npy` holds `MIXED`."""
    shutil.copytree(model_folder, ".", dirs_exist_ok=True)
    return oodit.load("m")


@pytest.fixture(scope="session")
def bird_detector():
    return oodit.Detector().fit(birds(300), "species")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if chromium is None:
        assert not os.environ.get("CI"), "CI installs chromium"
        pytest.skip("chromium is not on PATH, and CHROMIUM is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder that holds tests/plugin as pip would install it. test_parts.py checks that."""
    folder, package = tmp_path_factory.mktemp("site"), Path(__file__).parent / "plugin"
    shutil.copy(package / "oodit_example.py", folder)
    project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))["project"]
    offer(folder, "oodit_example", project["entry-points"])
    return folder


def _skip_without(program, what):
    if program is None:
        assert not os.environ.get("OODIT_TEST_SERVERS"), f"CI installs {what}"
        pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def postgres_server():
    _skip_without(data_servers.postgres_programs(), "PostgreSQL's initdb")
    with data_servers.postgres() as url:
        yield url


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    import psycopg

    with psycopg.connect(postgres_server, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return postgres_server


@pytest.fixture(params=["postgresql", "sqlite"])
def database(request, tmp_path):
    is_file = request.param == "sqlite"
    return f"sqlite:///{tmp_path}/shop.db" if is_file else request.getfixturevalue("postgres")


@pytest.fixture(scope="session")
def s3_port():
    _skip_without(data_servers.weed_program(), "SeaweedFS's weed, on PATH or in WEED")
    with data_servers.seaweed() as port:
        yield port


@pytest.fixture
def s3(s3_port, monkeypatch):
    """The URL of an empty folder, which the environment lets oodit reach."""
    for name, value in data_servers.s3_environment(s3_port).items():
        monkeypatch.setenv(name, value)
    return f"s3://{data_servers.BUCKET}/{uuid.uuid4().hex}"
