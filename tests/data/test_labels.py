import tracemalloc

import numpy as np
import pytest
from samples import blobs

import oodit
from oodit import Detector

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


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
