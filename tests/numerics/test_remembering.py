"""`oodit.Remembering`, in a user's own training loop."""

import copy
import math

import numpy as np
import pytest
import torch
from samples import digits
from sklearn.metrics import roc_auc_score
from torch import nn

import oodit


class Watching(nn.Module):
    """It keeps what it was last given, and answers with fixed logits."""

    def __init__(self, logits):
        super().__init__()
        self.head = nn.Linear(1, len(logits))
        self.head.weight.data.zero_()
        self.head.bias.data = torch.tensor(logits)

    def forward(self, inputs, **others):
        self.seen = inputs, others
        return self.head(torch.ones(len(inputs), 1)).softmax(1)


@pytest.mark.parametrize(
    ("logits", "shares"), [([0, math.log(3)], [1 / 4, 3 / 4]), ([2.0] * 3, [1 / 3] * 3)]
)
def test_the_penalty_is_the_divergence_from_a_flat_answer(logits, shares):
    inputs = torch.randn(8, 5)
    model = oodit.Remembering(Watching(logits), inputs, strength=2)
    torch.testing.assert_close(model(inputs)[0], torch.tensor(shares))
    by_hand = 2 * np.mean(np.log(1 / len(shares) / np.array(shares)))
    assert model.penalty().item() == pytest.approx(by_hand, abs=1e-6)


@pytest.mark.parametrize(
    "shape",
    [(1, 28, 28), (3, 17, 30), (20, 20, 3), (28, 28), (784,), (7,), (1,), (12, 5), (3, 2, 2)],
)
@pytest.mark.parametrize("count", [1, 40])
def test_outliers_have_the_form_of_the_inputs_and_are_none_of_them(shape, count):
    torch.manual_seed(0)
    inputs, network = 5 + torch.rand(count, *shape), Watching([0.0, 1.0])
    model = oodit.Remembering(network, inputs)
    model(inputs, labels=torch.zeros(count), weights=torch.ones(count), flag=True)
    model.penalty()
    made, others = network.seen
    assert made.shape == (max(1, count // 2), *shape)
    assert made.isfinite().all()
    assert (len(others["weights"]), others["flag"], "labels" in others) == (len(made), True, False)
    assert count == 1 or torch.cdist(made.flatten(1), inputs.flatten(1)).amin(1).median() > 0.05


def test_made_texts_keep_their_marks_and_their_padding():
    torch.manual_seed(0)
    tokens = torch.tensor(
        [[1, *range(10 + row, 14 + 2 * row), 2, *[0] * (9 - row)] for row in range(8)]
    )
    model = oodit.Remembering(network := Watching([0.0, 1.0]), tokens)
    model(tokens)
    model.penalty()
    made, is_mark = network.seen[0], tokens[:4] < 3
    assert torch.equal(made[is_mark], tokens[:4][is_mark])
    assert (made != tokens[:4])[~is_mark].float().mean() > 0.8


def test_it_adds_no_weights_and_leaves_the_mode_and_the_statistics_alone():
    network = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 1))
    twin, inputs = copy.deepcopy(network), torch.randn(30, 6)
    model = oodit.Remembering(network, inputs)
    assert torch.equal(model(inputs), twin(inputs))
    model.penalty().backward()
    assert [*model.parameters()] == [*network.parameters()]
    assert network[1].training
    assert network[0].weight.grad.any()
    torch.testing.assert_close(network.state_dict(), twin.state_dict())


def test_what_cannot_work_is_said():
    with pytest.raises(oodit.InputError, match="no linear layer makes its output"):
        oodit.Remembering(
            nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Tanh()), 9 * torch.randn(4, 3)
        )
    with pytest.raises(oodit.InputError, match="must be a tensor"):
        oodit.Remembering(nn.Linear(3, 2), np.zeros((4, 3)))
    with pytest.raises(oodit.InputError, match="before penalty"):
        oodit.Remembering(nn.Linear(3, 2), torch.randn(4, 3)).penalty()


@pytest.mark.slow
def test_a_network_that_is_trained_with_it_doubts_what_it_would_be_sure_of():
    data, found = digits(images=True), []
    train, known = (torch.tensor(each[:, None]) / 255 for each in (data.train, data.known))
    labels, unknown = torch.tensor(data.labels), 1 - known
    for strength in (0, 0.5):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Flatten(), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 6))
        model = oodit.Remembering(network, train[:4], strength)
        optimiser = torch.optim.Adam(network.parameters(), 0.005)
        for rows in torch.randint(len(train), (400, 64)):
            optimiser.zero_grad()
            (
                nn.functional.cross_entropy(model(train[rows]), labels[rows]) + model.penalty()
            ).backward()
            optimiser.step()
        logits = network(torch.cat([known, unknown])).detach()
        truth = np.arange(len(logits)) >= len(known)
        accuracy = np.mean(logits[: len(known)].argmax(1).numpy() == data.known_labels)
        found.append((accuracy, roc_auc_score(truth, -logits.logsumexp(1))))
    (plain_accuracy, plain), (accuracy, remembering) = found
    assert accuracy > plain_accuracy - 0.015
    assert plain < 0.9 < 0.97 < remembering
