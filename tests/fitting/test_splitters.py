"""How many inputs a fit holds out, and how."""

from dataclasses import dataclass

import numpy as np
import pytest

from oodit import Detector, View
from oodit.parts import Scorer

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot be reached")


def fitted(rows, **options):
    """The detector, and the number of inputs that each fit of its scorer learnt from."""
    sizes = []

    @dataclass(eq=False)
    class Counting(Scorer):
        name = "counting"

        def fit(self, training, labels, seed):
            sizes.append(len(training))

        def score(self, encoding):
            return encoding.latent[:, 0]

    X = np.random.default_rng(0).normal(size=(rows, 2))
    return Detector([View("raw", Counting())], examples=False, **options).fit(X), sizes


@pytest.mark.parametrize(("rows", "folds"), [(10_000, [1000] * 4), (100, [5] * 20)])
def test_folds_stop_once_there_are_enough_scores(rows, folds):
    detector, sizes = fitted(rows, calibration_method="cross")
    assert [rows - size for size in sizes if size < rows] == folds
    assert detector.info()["n_calibration"] == sum(folds)


@pytest.mark.parametrize(
    ("rows", "alpha", "size"),
    [(100, 0.05, 20), (300, 0.01, 99), (150, 0.01, 30), (4000, 0.05, 500), (100_000, 0.05, 5000)],
)
def test_the_size_of_the_calibration_set(rows, alpha, size):
    detector, sizes = fitted(rows, alpha=alpha, calibration_method="split")
    assert (detector.info()["n_calibration"], sizes) == (size, [rows - size])
