from pathlib import Path

import pandas as pd
import pytest
from streams import reading_detector


@pytest.fixture
def watch(cli):
    """Runs `oodit watch --once` with the model `m`, and gives all of its results so far."""
    reading_detector().save("m")

    def run(source, *words):
        run.said = (outcome := cli("watch m", source, "--state s -o out.csv --once", *words)).err
        assert outcome.code == 0, outcome.err
        return pd.read_csv("out.csv") if Path("out.csv").exists() else pd.DataFrame({"score": []})

    return run
