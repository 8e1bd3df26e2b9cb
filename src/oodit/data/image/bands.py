"""Pixels that Pillow's 8-bit grey or RGB would lose: more bits, or more bands."""

import io
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from oodit.arrays import Array

#: An encoded image: its path, or its content.
ImageFile = PathLike[str] | bytes

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
#: As the TIFF standard numbers them.
_PLAIN_PHOTOMETRICS, _ALPHA_SAMPLES = (1, 2), (1, 2)


class TiffLayout(NamedTuple):
    width: int
    height: int
    #: Without any that the file marks as transparency.
    bands: int
    #: False if its compression needs the package imagecodecs, and that is not installed.
    decodable: bool


def readable(file: ImageFile) -> Any:
    return io.BytesIO(file) if isinstance(file, bytes) else file


def _is_tiff(file: ImageFile) -> bool:
    if isinstance(file, bytes):
        return file.startswith(_TIFF_STARTS)
    with open(file, "rb") as stream:
        return stream.read(4) in _TIFF_STARTS


def tiff_layout(file: ImageFile) -> TiffLayout | None:
    """None unless the file is a TIFF that Pillow cannot give whole."""
    if not _is_tiff(file):
        return None
    import tifffile

    with tifffile.TiffFile(readable(file)) as tiff:
        page = tiff.pages.first
    bands = page.samplesperpixel - sum(extra in _ALPHA_SAMPLES for extra in page.extrasamples)
    is_plain_colour = bands == 3 and page.bitspersample <= 8 and page.photometric == 2
    is_plain_grey = bands == 1 and page.dtype not in (np.float16, np.float64)
    if page.photometric not in _PLAIN_PHOTOMETRICS or is_plain_grey or is_plain_colour:
        return None
    decodable = (
        page.compression in tifffile.TIFF.DECOMPRESSORS
        and page.predictor in tifffile.TIFF.UNPREDICTORS
    )
    return TiffLayout(page.imagewidth, page.imagelength, bands, decodable)


def tiff_bands(file: ImageFile) -> Array:
    """(bands, height, width) of the first page, as they are stored."""
    import tifffile

    with tifffile.TiffFile(readable(file)) as tiff:
        page = tiff.pages.first
        stored = page.asarray(maxworkers=1)
    samples = np.moveaxis(stored, page.axes.index("S"), 0) if "S" in page.axes else stored[None]
    first_extra = len(samples) - len(page.extrasamples)
    alpha = [
        first_extra + n for n, extra in enumerate(page.extrasamples) if extra in _ALPHA_SAMPLES
    ]
    return np.delete(samples, alpha, axis=0)


def is_deep(image: Image.Image) -> bool:
    """Whether it has over 8 bits to a value. Pillow's mode does not show that for colour."""
    return image.mode.startswith(("I", "F")) or _is_deep_colour_png(image)


def _is_deep_colour_png(image: Image.Image) -> bool:
    return image.format == "PNG" and [t[3] for t in getattr(image, "tile", ())] == ["RGB;16B"]


def deep_bands(image: Image.Image, file: ImageFile | None) -> Array:
    """(bands, height, width) of an image that `is_deep`, upright. `file` is what it came from."""
    if not _is_deep_colour_png(image):
        values = np.asarray(ImageOps.exif_transpose(image))[None]
        # Pillow holds some 16-bit files in 32 bits.
        return values.astype(np.float32) / 65535 if image.mode == "I" else values
    high = np.asarray(ImageOps.exif_transpose(image)).astype(np.uint16)
    if file is None:
        return np.moveaxis(high * 257, 2, 0)
    # Pillow keeps each value's high byte. Told that the order is the other, it keeps the low one.
    with Image.open(readable(file), formats=["PNG"]) as again:
        again.tile = [again.tile[0]._replace(args="RGB;16L")]
        low = np.asarray(ImageOps.exif_transpose(again))
    return np.asarray(np.moveaxis(high << 8 | low, 2, 0))
