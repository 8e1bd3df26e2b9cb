"""Decoding any image to upright 8-bit grey or RGB."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from oodit import runtime
from oodit.data import limits
from oodit.numerics.pixels import GREY_MODES, eight_bit

ImageOrPath = Image.Image | PathLike[str]

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
#: No representation looks at more detail than this, so larger photos are reduced as they decode.
_ENOUGH_SIDE = 512
_LONGEST_ASPECT = 20


class Header(NamedTuple):
    width: int
    height: int
    grey: bool


def _open(given: ImageOrPath) -> Image.Image:
    image = given if isinstance(given, Image.Image) else Image.open(given, formats=_FORMATS)
    if image.width * image.height > limits.IMAGE_PIXELS:
        if image is not given:
            image.close()
        raise Image.DecompressionBombError
    return image


def _header(given: ImageOrPath) -> Header:
    image = _open(given)
    # Asking a PNG for its EXIF would decode it; `info` holds what came before the pixels.
    known = image.format != "PNG" or "exif" in image.info
    turned = known and image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
    width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
    if image is not given:
        image.close()
    return Header(width, height, image.mode in GREY_MODES)


def _decode(given: ImageOrPath) -> Image.Image:
    opened = _open(given)
    try:
        if opened is not given:
            opened.draft(None, (_ENOUGH_SIDE, _ENOUGH_SIDE))
        image = eight_bit(ImageOps.exif_transpose(opened))
    finally:
        if opened is not given:
            opened.close()
    if (factor := min(image.size) // _ENOUGH_SIDE) > 1:
        image = image.reduce(factor)
    # A backbone scales the short side up, which would turn a thin strip into gigabytes.
    longest = _LONGEST_ASPECT * min(image.size)
    if max(image.size) > longest:
        image = image.resize((min(image.width, longest), min(image.height, longest)))
    return image


def _each(work: Any, images: Sequence[ImageOrPath]) -> list[Any]:
    def attempt(given: ImageOrPath) -> Any:
        try:
            return work(given)
        except Image.DecompressionBombError:
            return f"the image has more than the limit of {limits.IMAGE_PIXELS:,} pixels"
        except UnidentifiedImageError:
            return f"not an image in a format that oodit reads ({', '.join(_FORMATS)})"
        except Exception as error:  # decoders raise many types; one file must not end a run
            return f"the image cannot be decoded: {getattr(error, 'strerror', None) or error}"

    return runtime.in_threads(attempt, images)


def read_headers(images: Sequence[ImageOrPath]) -> list[Header]:
    """Of those that have one."""
    return [header for header in _each(_header, images) if isinstance(header, Header)]


def decode_all(images: Sequence[ImageOrPath]) -> list[Image.Image | str]:
    """Each image, or the reason why it is unreadable."""
    return _each(_decode, images)
