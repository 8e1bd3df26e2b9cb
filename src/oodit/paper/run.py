"""The size of a run, and where it keeps what it has finished."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oodit.core import Array
from oodit.files import output_folder, replacing


@dataclass(frozen=True)
class Size:
    """The defaults are the paper's."""

    #: Written on every figure of a run that is smaller than the paper's.
    mark: str | None = None
    iterations: int = 100
    #: For each of the other settings of the density experiment.
    variant_iterations: int = 5
    points: int = 5000
    #: Training images for the dense and the convolutional networks, and test images of each set.
    mlp_images: int = 60_000
    cnn_images: int = 60_000
    test_images: int = 10_000
    #: None keeps each network's own.
    cnn_epochs: int | None = None
    grid: int = 200


QUICK = Size(
    mark="QUICK RUN on a subset: not the paper's sizes",
    iterations=5,
    variant_iterations=1,
    points=2000,
    mlp_images=6000,
    cnn_images=1500,
    test_images=500,
    cnn_epochs=4,
    grid=120,
)


@dataclass(frozen=True)
class Run:
    folder: Path
    size: Size
    seed: int

    def kept(self, name: str, key: bytes, compute: Callable[[], Any]) -> dict[str, Array]:
        """The arrays of a step, computed unless an earlier run into this folder finished it."""
        digest = hashlib.sha256(key).hexdigest()[:12]
        path = output_folder(self.folder / "models") / f"{name}-{digest}.npz"
        if not path.exists():
            arrays = compute()
            with replacing(path) as temporary:
                np.savez(temporary, allow_pickle=False, **arrays)
        with np.load(path) as archive:
            return dict(archive)
