"""What the tests of frozen networks share."""

import numpy as np
import torch
from torch import nn

from oodit.core import Batch
from oodit.kinds import KINDS
from oodit.methods.representations import REPRESENTATIONS
from oodit.sources.dispatch import open_source


def encode(part, kind, originals):
    part = REPRESENTATIONS.build(part) if isinstance(part, str) else part
    part.adopt(KINDS[kind].fit(open_source(originals)))
    return part.encode(Batch(np.zeros((len(originals), 1)), originals))


def small_cnn():
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(1, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Dropout(),
        nn.Flatten(),
    ]
    return nn.Sequential(*layers, nn.Linear(288, 16), nn.ReLU(), nn.Linear(16, 6))
