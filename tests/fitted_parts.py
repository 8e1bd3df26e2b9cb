"""Parts fitted on a few blobs, for the tests of their formulas."""

import numpy as np
from samples import blobs

from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.parts import Batch, Encoding

Z, Y = blobs(200, 4)
Z, NEW = Z.astype(np.float32), (1.2 * blobs(30, 4, seed=1)[0]).astype(np.float32)


def scorer(spec, latent=Z, labels=Y, **fields):
    part = SCORERS.build(spec)
    part.fit(Encoding(latent, **fields), labels, 0)
    return part


def score(spec):
    return scorer(spec).score(Encoding(NEW))


def representation(spec, values, labels):
    part = REPRESENTATIONS.build(spec)
    part.fit(Batch(values), labels, 0)
    return part, part.encode(Batch(values))
