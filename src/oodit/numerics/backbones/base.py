"""What every backbone offers."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oodit.core import Array, LinearHead

#: The fields of an `Encoding`: always `latent`, and where they apply `logits` and `truncated`.
#: Any earlier layers that were asked for are under their `layer_key`.
Outputs = dict[str, Array]
#: Asks for `Encoding.patches`, in place of a layer's name.
PATCHES = "patches"


class BackboneSpec(NamedTuple):
    """Where a backbone is, and how to feed it."""

    #: A hub name or an absolute path.
    location: str
    revision: str | None
    crop: bool
    imagenet_pixels: bool
    #: Whether an ONNX file is read at its head, whatever other outputs it has.
    as_classifier: bool = False
    #: `float32`, `int8`, `exact`, or None for whichever suits the network here.
    precision: str | None = "float32"
    #: The side that images are resized to, if not the model's own.
    image_size: int | None = None
    #: The height and width at which its patches are read, in tiles, if not with the whole picture.
    detail: tuple[int, ...] | None = None
    #: Reads a text model's `Recipe` from its files, in place of `read_recipe`.
    recipe_reader: Callable[[Any], Any] | None = None


class Backbone:
    #: The commit of a hub model; None for a local one.
    revision: str | None = None
    #: Of its file of weights.
    fingerprint: str
    #: A digest of each other thing that decides its output, by that thing's name.
    settings: dict[str, str]
    #: `float32`, `int8` or `exact`.
    precision = "float32"
    has_head: bool
    #: Whether it reads `Batch.own_originals`, as a network of the user's does.
    reads_as_given = False
    #: None unless a linear layer makes its logits from its latent.
    head: LinearHead | None = None
    #: What it calls its classes, if it says.
    class_names: list[str] | None = None

    @cached_property
    def has_patches(self) -> bool:
        """Whether `embed` takes `PATCHES` among its layers."""
        return False

    def detail_for(self, size: Sequence[int]) -> list[int] | None:
        """`BackboneSpec.detail` for photos of that height and width. None if it can read none."""
        return None

    def find_layers(self, originals: Any, values: Array) -> list[str]:
        """The names of those before its latent, in order. The arguments are as for `embed`."""
        raise NotImplementedError

    def warn_of_inputs(self, originals: Any) -> None:
        """If it is ill suited to these training inputs."""

    def embed(self, originals: Any, values: Array, layers: Sequence[str] = ()) -> Outputs:
        """The first arguments are the fields of a `Batch`."""
        raise NotImplementedError


def layer_key(name: str) -> str:
    return f"layer {name}"


def is_onnx(location: str) -> bool:
    return location.lower().endswith(".onnx")


def joined(pieces: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def fingerprint_files(paths: Iterable[Path]) -> str:
    """Of the bytes on disk, which no new release of a library can change."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
