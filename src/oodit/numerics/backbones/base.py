"""What every backbone offers."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np

from oodit.arrays import Array
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding


class Backbone(Protocol):
    #: The commit of a hub model; None for a local one.
    revision: str | None
    fingerprint: str
    has_head: bool

    def embed(self, batch: Batch) -> Encoding: ...


def fingerprint_files(paths: Iterable[Path]) -> str:
    """Of the bytes on disk, which no new release of a library can change."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def pooled(features: Array) -> Array:
    """One vector for each input: the mean over a feature map, or over a sequence."""
    if features.ndim == 3:
        return np.asarray(features.mean(axis=1))
    flat = features.reshape(
        len(features), -1, 1 if features.ndim < 3 else np.prod(features.shape[2:])
    )
    return np.asarray(flat.mean(axis=2))
