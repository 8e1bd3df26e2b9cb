"""Finding the images in a folder."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oodit.data.source import IMAGES_PER_CHUNK, Records, Source
from oodit.errors import InputError

# HEIC cannot be decoded. It is listed so that such a photo gets an unreadable row, not silence.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".heic"}
)


def folder_source(name: str, path: Path) -> Source:
    """Ids are relative paths, in sorted order. The first level of subfolders gives the labels."""
    root = path if path.is_dir() else path.parent
    found = _images_under(root, "", frozenset()) if path.is_dir() else iter([path.name])
    # Listed once, so that a file that arrives later shifts no row. One string for each chunk,
    # because a million paths as objects would outweigh all the rest.
    listing = list(iter(lambda: "\0".join(itertools.islice(found, IMAGES_PER_CHUNK)), ""))
    if not listing and any(not entry.name.startswith(".") for entry in root.rglob("*.*")):
        raise InputError(f"{name} holds no images. For other data, name the file, not its folder.")
    labelled = any("/" in joined for joined in listing)

    def chunks() -> Iterator[Records]:
        for joined in listing:
            # A name that is not valid Unicode could not be written to a result table.
            ids = os.fsencode(joined).decode(errors="backslashreplace").split("\0")
            classes = [id_.partition("/")[0] if "/" in id_ else None for id_ in ids]
            files = [root / relative for relative in joined.split("\0")]
            yield Records(files, ids, np.array(classes, object) if labelled else None)

    length = sum(joined.count("\0") + 1 for joined in listing)
    return Source(name, "images", chunks, length, named=True)


def _images_under(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    names, subfolders = [], set()
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                continue
            if entry.is_dir():
                subfolders.add(entry.name)
            elif os.path.splitext(entry.name)[1].lower() not in IMAGE_SUFFIXES:
                continue
            names.append(entry.name)
    names.sort(reverse=True)
    while names:  # each name is let go as it is listed
        if (name := names.pop()) in subfolders:
            yield from _images_under(folder / name, f"{prefix}{name}/", above | {real})
        else:
            yield prefix + name
