"""Finding the images in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oodit.data.source import Source, sliced
from oodit.errors import InputError

# HEIC cannot be decoded. It is listed so that such a photo gets an unreadable row, not silence.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".heic"}
)
PICTURES_PER_CHUNK = 32


def folder_source(name: str, path: Path) -> Source:
    """Ids are relative paths, in sorted order. The first level of subfolders gives the labels."""
    root = path if path.is_dir() else path.parent
    found = sorted(_images_under(root, (), frozenset())) if path.is_dir() else [(path.name,)]
    if not found and any(not entry.name.startswith(".") for entry in root.rglob("*.*")):
        raise InputError(f"{name} holds no images. For other data, name the file, not its folder.")
    files = [root.joinpath(*parts) for parts in found]
    # A name that is not valid Unicode could not be written to a result table.
    ids = [os.fsencode("/".join(parts)).decode(errors="backslashreplace") for parts in found]
    classes = [id_.partition("/")[0] if "/" in id_ else None for id_ in ids]
    labels = np.array(classes, object) if any(classes) else None
    return Source(
        name,
        "images",
        lambda: sliced(files, PICTURES_PER_CHUNK, ids=ids, labels=labels),
        len(ids),
        named=True,
    )


def _images_under(
    folder: Path, parts: tuple[str, ...], above: frozenset[Path]
) -> Iterator[tuple[str, ...]]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                continue
            if entry.is_dir():
                yield from _images_under(Path(entry), (*parts, entry.name), above | {real})
            elif os.path.splitext(entry.name)[1].lower() in IMAGE_SUFFIXES:
                yield (*parts, entry.name)
