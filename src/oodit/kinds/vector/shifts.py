"""Rows of numbers made unknown on purpose: stand-ins for unknown data in an audit."""

import numpy as np
from numpy.random import Generator

from oodit.core import Array

SHUFFLED = "columns shuffled"


def shifted_rows(rows: Array, random: Generator) -> dict[str, Array]:
    spreads = np.asarray(np.ma.masked_invalid(rows).std(axis=0).filled(0))
    shuffled = random.permuted(rows, axis=0)
    draws = random.random(rows.shape)
    chosen = (draws < 0.1) | (draws == draws.min(axis=1, keepdims=True))
    return {
        SHUFFLED: shuffled,
        "a few columns shifted": rows + chosen * random.choice([-4, 4], rows.shape) * spreads,
        "noise": rows + random.normal(size=rows.shape) * spreads,
    }


def in_form_of(originals: Array, values: Array) -> Array:
    """Whole numbers may be indices, which a user's module takes only in their range and type."""
    if originals.dtype.kind != "f":
        values = np.clip(np.rint(values), originals.min(), originals.max())
    return values.astype(originals.dtype).reshape(originals.shape)
