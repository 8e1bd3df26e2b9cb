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
