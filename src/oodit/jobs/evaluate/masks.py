"""The masks that say where each unknown image's defects are."""

import os
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from oodit.core import Array
from oodit.core.cells import as_text
from oodit.errors import InputError
from oodit.sources.folders import IMAGE_SUFFIXES
from oodit.sources.memory import as_numpy


class Masks:
    """Those of one set: files that are named as its images are, or a sequence in their order."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.files: dict[str, Path] | None = None
        if isinstance(given, str | os.PathLike):
            if not Path(given).is_dir():
                raise InputError(f"There is no folder of masks {given}.")
            paths = (
                p for p in sorted(Path(given).rglob("*")) if p.suffix.lower() in IMAGE_SUFFIXES
            )
            self.files = {_stem(path.relative_to(given).as_posix()): path for path in paths}
        elif not isinstance(given, Sized):
            raise InputError("masks must be a folder, or one array for each image.")

    def of(self, row: int, id_: Any, size: tuple[int, int]) -> Array:
        """True on a defect."""
        name = as_text(id_)
        if self.files is None:
            self.check_count(max(row + 1, len(self.given)))
            mask = _as_mask(self.given[row])
        else:
            stems = (_stem(name), _stem(name) + "_mask")  # the second is MVTec's way
            path = next((self.files[stem] for stem in stems if stem in self.files), None)
            if path is None:
                raise InputError(f"{self.given} has no mask for {name}. Name it {stems[0]}.png.")
            mask = _as_mask(path)
        if mask.shape != size:
            raise InputError(f"The mask of {name} has the size {mask.shape}, but its image {size}.")
        return mask

    def check_count(self, images: int) -> None:
        if self.files is None and images != len(self.given):
            raise InputError(
                f"There are {len(self.given):,} masks, which is not one for each image."
            )


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    return str(path.parent / path.stem)


def _as_mask(given: Any) -> Array:
    if isinstance(given, str | os.PathLike):
        try:
            with Image.open(given) as image:
                return _as_mask(ImageOps.exif_transpose(image))
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the mask {given}: {error}") from error
    values = np.asarray(_marks(given) if isinstance(given, Image.Image) else as_numpy(given))
    if values.dtype.kind not in "biuf" or not values.size:
        raise InputError("A mask must be an image, or an array of numbers.")
    if values.ndim == 3 and 1 in values.shape[::2]:
        values = values[..., 0] if values.shape[2] == 1 else values[0]
    # Resizing and JPEG leave a faint halo around a mask that is white.
    return np.asarray(values > (values.max() / 2 if values.max() > 127 else 0))


def _marks(image: Image.Image) -> Array:
    """A palette's first entry is the background, whatever its colour. So is transparency."""
    if len(image.getbands()) == 1:
        return np.asarray(image)
    pixels = np.asarray(image.convert("RGBA"))
    opacity = pixels[..., 3]
    return np.asarray(opacity if opacity.min() == 0 else pixels[..., :3].max(axis=2))


def open_masks(masks: Any, names: Sequence[str]) -> dict[str, Masks]:
    """By the name of their set of unknown images."""
    if masks is None:
        return {}
    if isinstance(masks, Mapping):
        if unknown := [str(name) for name in masks if str(name) not in names]:
            raise InputError(
                f"There are masks for {unknown[0]!r}, but no unknown set of that name."
            )
        return {str(name): Masks(each) for name, each in masks.items()}
    is_list = isinstance(masks, list | tuple)
    are_folders = is_list and all(
        isinstance(m, str | os.PathLike) and os.path.isdir(m) for m in masks
    )
    each = masks if are_folders or (is_list and len(names) > 1) else [masks]
    if len(each) != len(names):
        raise InputError(f"Give one set of masks for each of the {len(names)} unknown sets.")
    return dict(zip(names, map(Masks, each), strict=True))
