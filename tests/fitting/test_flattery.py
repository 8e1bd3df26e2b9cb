"""A network that has learnt the training data by heart, and no calibration data."""

import numpy as np
import pytest
import torch
from torch import nn

from oodit import Detector, InputError, OoditWarning, TorchModule, View


def by_heart(seed, depth):
    random = np.random.default_rng(seed)
    y = torch.tensor(random.integers(5, size=2600))
    X = torch.tensor(random.normal(0, 0.25, (5, 60))[y] + random.normal(size=(2600, 60))).float()
    torch.manual_seed(seed)
    widths = [60, *[96] * depth]
    hidden = [each for at in range(depth) for each in (nn.Linear(*widths[at : at + 2]), nn.ReLU())]
    network = nn.Sequential(*hidden, nn.Linear(96, 5))
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(X[:600]), y[:600]).backward()
        optimiser.step()
    return network, X, y


@pytest.mark.slow
@pytest.mark.parametrize("depth", [1, 3])
def test_the_default_views_hold_the_rate(depth):
    rates = []
    for seed in range(5):
        network, X, y = by_heart(seed, depth)
        with pytest.warns(OoditWarning, match="the fit leaves them out"):
            detector = Detector(network=network).fit(X[:600], y[:600])
        rates.append(detector.is_outlier(X[600:]).mean())
        assert detector.is_outlier(2 * X[600:]).mean() > 0.9
    assert 0.03 < np.mean(rates) < 0.065


@pytest.mark.parametrize("has_labels", [False, True])
def test_views_of_ones_own_choice_need_calibration_data(has_labels):
    network, X, y = by_heart(0, 1)
    labels = y[:600] if has_labels else None
    for options in (
        {"views": ["network:energy"], "network": network},
        {"views": [View(TorchModule(network, layer="1"), "energy")]},
    ):
        with pytest.raises(InputError, match="--calibration"):
            Detector(**options).fit(X[:600], labels)
        detector = Detector(**options).fit(X[:600], labels, calibration=X[600:1600])
        assert 0.03 < detector.is_outlier(X[1600:]).mean() < 0.075
