import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from samples import MIXED, birds, blobs

import oodit
from oodit.cli.app import main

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


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(
                [
                    part
                    for word in words
                    for part in (word.split() if isinstance(word, str) else [str(word)])
                ]
            )
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def model(cli):
    """The command line has fitted `m` on `train.npz`. `new.npy` holds `MIXED`."""
    X, y = blobs(300)
    np.savez("train.npz", x=X, y=y)
    np.save("new.npy", MIXED)
    assert "columns of measurements" in cli("fit train.npz -o m").out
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
    """A folder into which tests/plugin is really built and installed."""
    folder = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder]
    package = Path(__file__).parent / "plugin"
    subprocess.run([sys.executable, "-m", "pip", "install", *options, package], check=True)
    return folder
