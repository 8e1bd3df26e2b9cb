import sys

import numpy as np
import pandas as pd
import pytest
from samples import MIXED


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_each_output_format_holds_the_table_of_the_api(cli, model, suffix):
    assert cli(f"score m new.npy -o out.{suffix}").out == ""
    readers = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "jsonl": lambda f: pd.read_json(f, lines=True),
    }
    table, expected = readers[suffix](f"out.{suffix}"), model.inspect("new.npy")
    assert list(table) == list(expected)
    np.testing.assert_allclose(table.score, expected.score, rtol=1e-12)
    for column in ("id", "verdict", "prediction", "source"):
        assert list(table[column]) == list(expected[column])


def test_fdr_spans_all_the_sources(cli, model):
    np.save("a.npy", MIXED[:60])
    np.save("b.npy", MIXED[60:])
    table = cli("score m a.npy b.npy --fdr 0.1").table
    assert list(table.verdict) == list(model.inspect(MIXED, fdr=0.1).verdict)
    assert list(table.id) == [*range(60), *range(20)]
    assert table.reason[table.verdict == "known"].isna().all()


def test_no_inputs_give_a_header(cli, model):
    np.save("none.npy", MIXED[:0])
    assert cli("score m none.npy --fdr 0.1").out == ",".join(model.inspect(MIXED)) + "\n"
    cli("score m none.npy -o out.parquet")
    assert pd.read_parquet("out.parquet").shape == (0, 15)


def test_a_terminal_gets_a_short_table(cli, model, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    printed = cli("score m new.npy").out
    assert "The strangest inputs" in printed
    shown = [int(line.split()[0]) for line in printed.splitlines() if "unknown" in line]
    assert shown == list(np.argsort(-model.outlier_score(MIXED))[:20])


def test_the_summary_counts_the_verdicts_against_chance(cli, model):
    np.save("broken.npy", np.vstack([MIXED, np.full((2, 6), np.nan)]))
    outcome = cli("score m broken.npy --alpha 0.1")
    flagged = (model.p_value(MIXED) <= 0.1).sum()
    assert (outcome.table.verdict == "unknown").sum() == flagged
    assert f"82 inputs: {flagged} unknown, " in outcome.err
    assert f" {(outcome.table.verdict == 'known').sum()} known, 2 unreadable." in outcome.err
    assert "chance alone would flag about 8." in outcome.err
