import json

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.metrics import roc_auc_score

from oodit import Detector, InputError

KNOWN, LABELS = blobs(400, seed=1)
UNKNOWN = blobs(100, seed=2)[0] + 1.5


def test_the_figures_are_those_of_the_result_tables(model):
    wrong = np.where(np.arange(400) < 40, (LABELS + 1) % 3, LABELS)
    found = model.evaluate(KNOWN, {"near": UNKNOWN}, y=wrong, alpha=0.1)
    known, unknown = model.inspect(KNOWN, alpha=0.1), model.inspect(UNKNOWN, alpha=0.1)
    flagged = known.verdict == "unknown"
    assert found["false_alarm_rate"] == flagged.mean()
    assert found["false_alarm_rate_by_class"]["2"] == flagged[wrong == 2].mean()
    assert found["accuracy"] == pytest.approx(0.9)
    near = found["unknown"]["near"]
    assert near["detection_rate"] == (unknown.verdict == "unknown").mean()
    expected = roc_auc_score(np.arange(500) >= 400, [*known.score, *unknown.score])
    assert near["auroc"] == pytest.approx(expected)


def test_the_command_prints_the_same_dict(cli, model):
    np.savez("known.npz", x=KNOWN, y=LABELS)
    printed = cli("evaluate m --known known.npz --unknown new.npy --json").out
    assert json.loads(printed) == model.evaluate("known.npz", "new.npy")


def test_unreadable_inputs_are_counted_and_left_out(model):
    broken = np.vstack([KNOWN, np.full((3, 6), np.nan)])
    found = model.evaluate(broken, [UNKNOWN, broken])
    assert (found["n_known"], found["n_unreadable"]) == (400, 3)
    assert found["unknown"]["unknown 2"]["auroc"] == pytest.approx(0.5)
    with pytest.raises(InputError, match="no readable input"):
        model.evaluate(broken[400:])


@pytest.mark.parametrize("names", [["a", "b", "c"], ["none", "na", "c"]])
def test_the_accuracy_is_that_of_a_check_where_labels_are_missing(names):
    names, (X, y) = np.array(names, object), blobs(200)
    detector = Detector(["raw:knn"]).fit(pd.DataFrame(X).add_prefix("x"), names[y])
    labels = names[np.where(np.arange(400) < 40, (LABELS + 1) % 3, LABELS)]
    labels[200:] = None
    known = pd.DataFrame(KNOWN).add_prefix("x")
    found = detector.evaluate(known, y=labels)
    assert found["accuracy"] == pytest.approx(0.8)
    assert detector.check(known, label=labels).to_dict()["accuracy"]["actual"] == 0.8
    assert (found["n_known"], set(found["false_alarm_rate_by_class"])) == (400, set(names))
    assert detector.evaluate(known.assign(truth=labels), y="truth") == found
    assert "accuracy" not in detector.evaluate(known[200:], y=labels[200:])
