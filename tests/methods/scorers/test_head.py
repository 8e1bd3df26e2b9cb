"""The scorers of a classifier's last layer, against pytorch-ood."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch
from samples import blobs, fixed_module
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.networks import usual_scorers
from oodit import Detector, InputError, TorchModule, View
from oodit.core import Encoding, LinearHead
from oodit.methods.scorers import SCORERS

RANDOM = np.random.default_rng(0)
HEAD = LinearHead(RANDOM.normal(0, 0.1, (20, 5)).astype(np.float32), np.float32([0, 1, 0, -1, 0]))
LATENT, LABELS = blobs(20_050, 20, classes=5)
LATENT = np.abs(LATENT).astype(np.float32)
EVERYTHING = Encoding(LATENT, HEAD.logits(LATENT), head=HEAD)
TRAINING, NEW = EVERYTHING.take(np.arange(20_000)), EVERYTHING.take(np.arange(20_000, 20_050))

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


@pytest.fixture(scope="module")
def peers():
    if find_spec("pytorch_ood") is None:
        pytest.skip("pytorch-ood is not installed; make test installs it")
    return usual_scorers(TRAINING, LABELS[:20_000])


@pytest.mark.parametrize(
    ("ours", "theirs", "factor", "tolerance"),
    [
        ("react", "ReAct", 1, 1e-4),
        ("ash", "ASH", 1, 1e-4),
        ("scale", "SCALE", 1, 1e-4),
        ("nnguide", "NNGuide", 1, 1e-4),
        ("fdbd", "fDBD", 1, 1e-4),
        ("gen", "GEN", 5, 1e-4),  # it takes the mean over the classes, and the paper their sum
        ("relative-mahalanobis", "RMD", 20_000, 0.05),  # it neither divides its sums nor shrinks
    ],
)
def test_the_score_is_that_of_pytorch_ood(peers, ours, theirs, factor, tolerance):
    scorer = SCORERS.build(ours)
    scorer.fit(TRAINING, LABELS[:20_000], 0)
    expected = factor * peers[theirs](torch.tensor(NEW.latent)).numpy()
    np.testing.assert_allclose(scorer.score(NEW), expected, rtol=tolerance, atol=10 * tolerance)


def test_relative_mahalanobis_works_with_fewer_inputs_than_columns():
    X, y = blobs(400, 300, classes=5)
    X = X * np.geomspace(0.05, 1, 300)
    training, new = np.flatnonzero(y[:200] > 0), np.arange(200, 400)
    scorer = SCORERS.build("relative-mahalanobis")
    scorer.fit(Encoding(X[training]), y[training], 0)
    assert roc_auc_score(y[new] == 0, scorer.score(Encoding(X[new]))) > 0.95


def test_logistic_is_scikit_learns_on_directions():
    X, y = blobs(300, classes=4)
    directions = (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=1, keepdims=True)
    peer = LogisticRegression(C=20, tol=1e-8, max_iter=1000).fit(directions, y)
    scorer = SCORERS.build("logistic")
    scorer.fit(Encoding(X), 2 * y, 0)
    found = scorer.predict_classes(Encoding(X)).probabilities
    np.testing.assert_allclose(found[:, ::2], peer.predict_proba(directions), atol=0.01)
    assert not found[:, 1::2].any()


def test_a_module_gives_its_head_only_at_the_layer_that_the_head_reads():
    (X, y), module = blobs(100), fixed_module()
    scores = [
        Detector([view], network=network).fit(X, y).outlier_score(X + 1)
        for view, network in [
            ("network:react", module),
            (View(TorchModule(module, "1"), "react"), None),
            (View(TorchModule(module, "0"), "react"), None),
        ]
    ]
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, rtol=1e-5)
    with pytest.raises(InputError, match="input of the network's last linear layer"):
        Detector([View(TorchModule(module), "react")]).fit(X, y)
