"""A scan of much data, with blocks so small that little data makes several."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, sentences

import oodit

QUICK = {"views": ["raw:knn", "raw:local-knn"]}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("oodit.jobs.scan.blocks.MOST_INPUTS", 400)


def test_planted_faults_are_found_in_every_block_and_rows_keep_their_order():
    X, y = blobs(1200)
    order = np.argsort(y)  # a block of adjacent rows would have one class
    X, y = X[order], y[order]
    wild, wrong, empty = [3, 70, 140, 900], list(range(11, 1200, 25)), [5, 77, 1100]
    X[wild, 0] += [40, 50, 60, 70]
    truth, y[wrong] = y[wrong], (y[wrong] + 1) % 3
    X[empty] = np.nan
    X[[700, 1190]], y[[700, 1190]] = X[[20, 100]], y[[20, 100]]
    report = oodit.scan(X, y, **QUICK)
    rows, found = report.rows, report.to_dict()
    assert list(rows.id) == list(rows.index) == list(range(1200))
    assert list(rows.label.drop(empty)) == list(np.delete(y, empty))
    assert set(rows.score.nlargest(4).index) == set(wild)
    assert (rows.verdict[wild] == "unknown").all()
    assert set(rows.suggested_label.dropna().index) <= set(wrong)
    assert np.mean(rows.suggested_label[wrong] == truth) > 0.9
    assert rows.duplicate_of.dropna().to_dict() == {700: 20, 1190: 100}
    assert (y[rows.nearest.dropna().to_numpy(int)] == np.delete(y, empty)).mean() > 0.9

    assert (found["n"], found["n_duplicates"]) == (1200, 2)
    assert found["n_wrong_labels"] == rows.suggested_label.count()
    assert found["n_outliers"] == np.sum(rows.verdict == "unknown") < 10
    assert [card["id"] for card in found["unreadable"]] == list(map(str, empty))
    assert {int(card["id"]) for card in found["outliers"][:4]} == set(wild)
    assert pd.concat(report.batches(), ignore_index=True).equals(rows)


def test_clean_data_has_even_p_values_and_hardly_a_flag():
    rows = oodit.scan(blobs(2000)[0], **QUICK).rows
    assert 0.03 < np.mean(rows.p_value <= 0.05) < 0.06
    assert np.mean(rows.verdict == "unknown") < 0.005


@pytest.mark.filterwarnings("ignore:Leaving out")
def test_the_command_finds_a_leak_and_writes_every_row(cli):
    table = pd.DataFrame(blobs(900)[0].round(4)).add_prefix("x")
    table[:700].to_csv("train.csv", index=False)
    pd.concat([table[700:], table[:700:14]]).to_csv("test.csv", index=False)
    said = cli("scan train.csv test.csv --view raw:knn -o rows.parquet").out
    assert "test.csv shares 50 inputs with train.csv, which is 20.0%" in " ".join(said.split())
    rows = pd.read_parquet("rows.parquet")
    assert list(rows.id) == [*range(700), *range(250)]
    assert list(rows.source) == ["train.csv"] * 700 + ["test.csv"] * 250
    assert list(rows.duplicate_of.dropna()) == list(range(0, 700, 14))


def test_natural_repeats_are_not_accused_and_a_common_row_fills_no_block():
    X = np.random.default_rng(0).poisson(0.7, (2000, 3)).clip(0, 3)
    found = oodit.scan(X, **QUICK).to_dict()
    assert found["n_duplicates"] == 0
    assert found["n_outliers"] < 40


def test_texts_that_differ_only_in_case_share_a_block():
    texts = [f"{text} {number}" for number, text in enumerate(sentences(900)[0])]
    texts[800], texts[880] = texts[1].upper() + "!", texts[70].title() + "?"
    rows = oodit.scan(texts, views="raw:knn").rows
    assert rows.duplicate_of.dropna().to_dict() == {800: 1, 880: 70}
