import numpy as np
import pytest
import torch
from fitted_parts import NEW, scorer
from scipy.spatial.distance import pdist

from oodit import decompose
from oodit.parts import Encoding


@pytest.mark.parametrize("name", ["laplace", "ensemble", "dropout", "dropconnect"])
@pytest.mark.parametrize(("measure", "field"), [("entropy", "epistemic"), ("variance", "variance")])
def test_members_differ_and_take_either_measure(name, measure, field):
    part = scorer(f"{name}(members=4,epochs=10,measure={measure})")
    members = part.member_probabilities(NEW)
    assert members.shape == (4, 30, 3)
    assert pdist(members.reshape(4, -1)).min() > 0
    np.testing.assert_allclose(part.score(Encoding(NEW)), getattr(decompose(members), field))


@pytest.mark.parametrize(
    ("name", "shape"), [("dropout", (32, 1, 128)), ("dropconnect", (32, 64, 128))]
)
def test_masks_drop_units_or_weights_at_their_rate(name, shape):
    layer = scorer(f"{name}(rate=0.4,epochs=1)").module.network[2]
    assert layer.masks.shape == shape
    assert layer.masks.float().mean() == pytest.approx(0.6, abs=0.03)
    inputs = torch.linspace(0, 1, 128)[None]
    by_hand = inputs @ (layer.weight * layer.masks[3]).T / 0.6 + layer.bias
    torch.testing.assert_close(layer(inputs)[3], by_hand)
