import io
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import settings

from oodit.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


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
