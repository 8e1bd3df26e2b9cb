import re
from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.slow
def test_the_demo(cli):
    outcome = cli("demo -o shown")
    lines = [line for line in (outcome.out + outcome.err).splitlines() if line]
    assert len(lines) == len(set(lines)) < 25
    assert 4 < float(re.search(r"with ([\d.]+)% false alarms", outcome.out)[1]) < 6
    assert {"scores.html", "audit.html"} <= {path.name for path in Path("shown").iterdir()}
    table = cli("score shown/digits.oodit shown/new.npy").table
    assert list(table.verdict) == list(pd.read_csv("shown/scores.csv").verdict)
    assert 0.55 < (table.verdict == "unknown").mean() < 0.7  # 65% are digits that it never saw
