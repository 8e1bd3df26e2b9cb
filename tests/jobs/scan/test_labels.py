import numpy as np
import pytest
from samples import blobs, sentences

import oodit

QUICK = {"views": "raw:knn"}


def test_wrong_labels_are_ranked_first_put_right_and_counted():
    X, right = blobs(600, classes=4)
    given = np.where(np.arange(600) < 48, (right + 1) % 4, right)
    report = oodit.scan(X, given)
    rows = report.rows
    assert set(rows.label_score.nlargest(48).index) == set(range(48))
    assert list(rows.suggested_label[:48]) == list(right[:48])
    assert rows.suggested_label[48:].isna().all()
    assert list(rows.label) == list(given)
    assert report.to_dict()["estimated_wrong_labels"] == pytest.approx(48, abs=3)
    assert rows.reason[0] == f"labelled {given[0]}, but it looks like {right[0]}"


def test_wrong_labels_between_two_clear_classes_are_not_taken_for_overlap():
    X, right = blobs(2000, classes=2)
    is_wrong = np.random.default_rng(0).random(2000) < 0.08
    accused = oodit.scan(X, right ^ is_wrong, **QUICK).rows.suggested_label.notna()
    assert accused[is_wrong].mean() > 0.95
    assert accused[~is_wrong].mean() < 0.005


def test_an_ambiguous_or_unknown_input_is_not_accused():
    random = np.random.default_rng(0)
    y = np.arange(1000) % 2
    X = random.normal(size=(1000, 2)) + np.outer(y, [2.5, 0])
    X[:3], y[:3] = [(1.25, 0), (40, 0), (4.5, 0)], 0
    y[3:33] = 1 - y[3:33]
    rows = oodit.scan(X, y, **QUICK).rows
    assert list(rows.verdict[:3]) == ["ambiguous", "unknown", "known"]
    assert list(rows.suggested_label[:3]) == [None, None, 1]


def test_classes_that_only_overlap_give_few_findings():
    y = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(size=(1000, 4)) + np.outer(y, [2, 0, 0, 0])
    rows = oodit.scan(X, y, **QUICK).rows
    assert (rows.prediction != y).mean() > 0.14
    assert rows.suggested_label.notna().mean() < 0.03


def test_labels_that_the_inputs_say_nothing_of_are_not_accused():
    random = np.random.default_rng(0)
    rows = oodit.scan(random.normal(size=(600, 4)), random.integers(3, size=600), **QUICK).rows
    assert rows.suggested_label.notna().mean() < 0.02


def test_of_two_copies_with_different_labels_one_is_wrong():
    X, y = blobs(300)
    X[299], y[299] = X[0], (y[0] + 1) % 3
    report = oodit.scan(X, y, **QUICK)
    assert report.rows.label_score[0] < 0.01 < 0.99 < report.rows.label_score[299]
    assert report.rows.reason[299].endswith(f"a copy of 0, which is labelled {y[0]}")
    assert report.to_dict()["n_conflicts"] == 1


@pytest.mark.filterwarnings("ignore:.*have no label")
def test_an_input_without_a_label_is_offered_one():
    texts, right = sentences(120)
    given = [None if row < 10 else name for row, name in enumerate(right)]
    rows = oodit.scan(texts, given, **QUICK).rows
    assert list(rows.suggested_label[:10]) == list(right[:10])
    assert rows[["label", "label_score"]][:10].isna().all(axis=None)


def test_one_class_is_not_checked():
    report = oodit.scan(blobs(50)[0], ["a"] * 50, **QUICK)
    assert report.rows.label_score.isna().all()
    assert "not checked" in repr(report)


@pytest.mark.parametrize(("slip", "count"), [("POS", 1), ("pso", 1), ("poss", 3), ("Pos", 30)])
def test_a_mistyped_label_is_named_with_its_spelling(slip, count):
    X = np.random.default_rng(0).normal(size=(600, 3))
    labels = np.where(X[:, 0] > 0, "pos", "neg").astype(object)
    rows = np.flatnonzero(X[:, 0] > 0.5)[:count]
    labels[rows] = slip
    found = oodit.scan(X, labels).rows
    assert (found.suggested_label[rows] == "pos").all()
    assert (found.label_score[rows] > 0.9).all()


def test_a_rare_class_with_a_like_name_or_another_number_is_no_slip():
    X = np.random.default_rng(0).normal(size=(600, 3))
    labels = np.where(X[:, 0] > 0, "cat", "grade 1").astype(object)
    X[:30, 1], labels[:30], labels[30] = X[:30, 1] + 6, "bat", "grade 2"
    found = oodit.scan(X, labels).rows
    assert found.suggested_label[:31].isna().all()
    assert found.label_score[30] > np.quantile(found.label_score, 0.9)
