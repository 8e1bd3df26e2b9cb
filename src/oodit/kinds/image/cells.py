"""Images that are the cells of a table, or lines of text: paths, data URLs, bytes,
arrays or PIL images."""

import base64
import io
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from oodit import stores
from oodit.core import Array, Records, runtime
from oodit.core.cells import as_text, is_missing
from oodit.kinds.image.decoding import ImageOrFile
from oodit.numerics.pixels import channels_first, eight_bit, unit_pixels
from oodit.sources.folders import IMAGE_SUFFIXES

_LONGEST_PATH = 4096
_DATA_URL = re.compile(r"data:[\w/*.+-]{0,100};base64,")
_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*", b"RIFF", b"BM")


def _as_image(cell: Any, folder: Path | None) -> ImageOrFile | None:
    """A relative path starts at the table's own folder, or else at the working folder."""
    if isinstance(cell, dict):  # as Hugging Face stores one
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, Image.Image | bytes):
        return cell
    if (
        isinstance(cell, np.ndarray)
        and cell.ndim in (2, 3)
        and cell.dtype.kind in "biuf"
        and cell.size
    ):
        return _as_tiff(cell)
    if isinstance(cell, str) and (prefix := _DATA_URL.match(cell)):
        try:
            return base64.b64decode(cell[prefix.end() :])
        except ValueError:
            return b""
    is_path = isinstance(cell, str | os.PathLike) and len(str(cell)) <= _LONGEST_PATH
    if not is_path or not runtime.follows_paths():
        return None
    written = os.path.expanduser(os.fspath(cell).strip())
    stored = Path(written) if stores.is_remote(Path(written)) else Path(folder or "", written)
    if stores.is_remote(stored):
        is_there = stored.suffix.lower() in IMAGE_SUFFIXES and stores.is_file(stored)
        return stores.content(stored) if is_there else None
    for spelling in dict.fromkeys([written, written.replace("\\", "/")]):
        for start in (folder or "", ""):
            if os.path.isfile(path := Path(start, spelling)):
                return path
    return None


def _as_tiff(pixels: Array) -> bytes:
    """So that it is read as a file is, whatever its size, type and bands."""
    import tifffile

    is_stored_as_is = pixels.dtype in (np.uint8, np.uint16)
    bands = (channels_first if is_stored_as_is else unit_pixels)(pixels[None])[0]
    content = io.BytesIO()
    if len(bands) == 1:
        tifffile.imwrite(content, bands[0])
    else:
        colours = "rgb" if len(bands) == 3 else "minisblack"
        tifffile.imwrite(
            content, np.moveaxis(bands, 0, 2), photometric=colours, planarconfig="contig"
        )
    return content.getvalue()


def is_image(cell: Any, folder: Path | None) -> bool:
    if isinstance(cell, str | os.PathLike) and not _DATA_URL.match(str(cell)):
        suffix = os.path.splitext(str(cell).strip())[1].lower()
        return suffix in IMAGE_SUFFIXES and _as_image(cell, folder) is not None
    image = _as_image(cell, folder)
    if isinstance(image, bytes):
        return image.startswith(_STARTS) or image[4:8] == b"ftyp"
    return image is not None


def _as_file(image: ImageOrFile | Array) -> bytes:
    if isinstance(image, np.ndarray):
        return _as_tiff(image)
    if not isinstance(image, Image.Image):
        return image if isinstance(image, bytes) else Path(image).read_bytes()
    content = io.BytesIO()
    upright = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        upright.save(content, "TIFF")
    else:
        eight_bit(upright).save(content, "PNG")
    return content.getvalue()


def as_data_url(image: ImageOrFile | Array) -> str:
    return f"data:image/*;base64,{base64.b64encode(_as_file(image)).decode()}"


def _why_no_image(cell: Any) -> str:
    if is_missing(cell):
        return "it names no image"
    if not runtime.follows_paths():
        return "it is no image: send the file itself, or a data URL, since no path is opened here"
    return f"there is no file {as_text(cell)[:200]}"


def as_images(records: Records) -> Records:
    images = [_as_image(cell, records.form.folder) for cell in records.items]
    problems = {
        row: _why_no_image(cell)
        for row, (cell, image) in enumerate(zip(records.items, images, strict=True))
        if image is None
    }
    items = [b"" if image is None else image for image in images]
    return replace(records, items=items).with_problems(problems)
