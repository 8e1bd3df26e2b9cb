import tracemalloc

import numpy as np
import pandas as pd
import pytest
from samples import blobs

import oodit
from oodit import Detector, OoditWarning

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "names", [[0, 2, 7], ["cat", "dog", "none"], [True, False, False], [5, 5, 5], [0.5, 1.5, 2.0]]
)
def test_class_names_come_back_as_given(names, tmp_path):
    Detector().fit(X, [names[label] for label in y]).save(tmp_path / "m")
    predicted = oodit.load(tmp_path / "m").inspect(NEW).prediction.tolist()
    assert predicted == [names[label] for label in blobs(80, seed=1)[1]]
    assert type(predicted[0]) is type(names[0])


def test_a_class_of_one_and_3000_classes():
    lonely = Detector(["raw:forest-entropy(n_trees=9)"]).fit(X, np.append(y[1:], 9))
    assert lonely.info()["classes"] == [0, 1, 2, 9]
    many, labels = blobs(6000, classes=3000)
    tracemalloc.start()
    table = (
        Detector(["raw:forest-entropy(n_trees=20)"]).fit(many, labels).inspect(many[:500] + 0.01)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert np.mean(table.prediction == labels[:500]) > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("names", [(1, -1), (0, 1), ("ok", "anomaly")])
def test_a_class_that_may_mark_outliers_is_named(names):
    X = np.random.default_rng(0).normal(size=(100, 3))
    with pytest.warns(OoditWarning, match=f"The class {names[1]!r} .10.0% .* marks outliers"):
        Detector().fit(X, np.repeat(names, [90, 10]))


@pytest.mark.slow
def test_a_label_column_may_be_named_by_a_number_or_with_a_dot(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)))
    frame[2] = ["high", "low"] * 30
    assert Detector(label=2).fit(frame).info()["classes"] == ["high", "low"]
    assert list(Detector().fit(frame, frame[2]).info()["columns"]) == ["0", "1"]
    frame.set_axis(["a", "b", "a.1"], axis=1).to_csv(tmp_path / "t.csv", index=False)
    assert Detector().fit(tmp_path / "t.csv", "a.1").info()["classes"] == ["high", "low"]


def labelled(name, values):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(len(values), 2)), columns=["a", "b"])
    return frame.assign(**{name: values})


RANDOM = np.random.default_rng(0)
FARES = (RANDOM.gamma(2, 8, 600) * 2).round() / 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("target", FARES),
        ("paid", [f"${fare:.2f}" for fare in FARES]),
        ("target", RANDOM.lognormal(7, 0.5, 600).round()),
        ("Age", RANDOM.integers(18, 70, 600)),
    ],
)
def test_a_measurement_is_refused_as_a_label(cli, name, values):
    labelled(name, values).to_csv("t.csv", index=False)
    cli("fit t.csv -o m --label", name).refused(f"label {name!r}", "measurement", "--ignore")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", RANDOM.integers(1000, size=400)),  # a small sample of many classes
        ("person", np.repeat(np.arange(200), 1 + 60 // np.arange(1, 201))),  # a long tail
        ("diagnosis", np.repeat(250 + np.arange(40) / 100, 10)),
        ("species", np.repeat(RANDOM.lognormal(9, 1, 50).round(), 8)),
        ("stars", RANDOM.integers(1, 11, 400) / 2),
        ("fare_class", FARES),
    ],
)
def test_many_classes_are_classes(name, values):
    detector = Detector(["raw:knn"], label=name).fit(labelled(name, values))
    assert detector.info()["classes"] == sorted(set(values))


def test_measurements_as_y_are_ignored_as_in_scikit_learn():
    with pytest.warns(OoditWarning, match="measurements"):
        assert Detector(["raw:knn"]).fit(X, FARES[:300]).info()["classes"] == []
