"""Images that are the cells of a table, or lines of text: paths, bytes or PIL images."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from oodit.data.cells import as_text, is_missing
from oodit.data.image.decoding import ImageOrFile
from oodit.data.readers.folders import IMAGE_SUFFIXES
from oodit.data.source import Records

_LONGEST_PATH = 4096
_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*", b"RIFF", b"BM")


def _as_image(cell: Any, folder: Path | None) -> ImageOrFile | None:
    """A relative path starts at the table's own folder, or else at the working folder."""
    if isinstance(cell, dict):  # as Hugging Face stores one
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, Image.Image | bytes):
        return cell
    if not isinstance(cell, str | os.PathLike) or len(str(cell)) > _LONGEST_PATH:
        return None
    written = os.path.expanduser(os.fspath(cell).strip())
    for spelling in dict.fromkeys([written, written.replace("\\", "/")]):
        for start in (folder or "", ""):
            if os.path.isfile(path := Path(start, spelling)):
                return path
    return None


def is_image(cell: Any, folder: Path | None) -> bool:
    if isinstance(cell, str | os.PathLike):
        suffix = os.path.splitext(str(cell).strip())[1].lower()
        return suffix in IMAGE_SUFFIXES and _as_image(cell, folder) is not None
    image = _as_image(cell, folder)
    if isinstance(image, bytes):
        return image.startswith(_STARTS) or image[4:8] == b"ftyp"
    return image is not None


def as_images(records: Records) -> Records:
    images = [_as_image(cell, records.form.folder) for cell in records.items]
    problems = {
        row: "it names no image" if is_missing(cell) else f"there is no file {as_text(cell)[:200]}"
        for row, (cell, image) in enumerate(zip(records.items, images, strict=True))
        if image is None
    }
    items = [b"" if image is None else image for image in images]
    return replace(records, items=items).with_problems(problems)
