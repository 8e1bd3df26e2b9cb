"""Decoding any image: to upright 8-bit grey or RGB, or on request to all that it holds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from oodit import runtime
from oodit.arrays import Array
from oodit.data import limits
from oodit.data.image import bands
from oodit.data.image.bands import ImageFile
from oodit.numerics.pixels import GREY_MODES, eight_bit

ImageOrFile = Image.Image | ImageFile
Result = TypeVar("Result")

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
#: No representation looks at more detail than this, so larger photos are reduced as they decode.
_ENOUGH_SIDE = 512
_LONGEST_ASPECT = 20


class Header(NamedTuple):
    width: int
    height: int
    channels: int
    #: Whether 8-bit grey or RGB would lose some of it.
    is_deep: bool = False
    #: Whether that loss cannot be helped without the package imagecodecs.
    lacks_codec: bool = False


def _check_size(width: int, height: int, channels: int = 1) -> None:
    if width * height * max(1, channels / 4) > limits.IMAGE_PIXELS:
        raise Image.DecompressionBombError


@contextmanager
def _opened(given: ImageOrFile) -> Iterator[Image.Image]:
    if isinstance(given, Image.Image):
        _check_size(*given.size)
        yield given
        return
    try:
        image: Image.Image = Image.open(bands.readable(given), formats=_FORMATS)
    except UnidentifiedImageError:
        import pillow_heif

        if not pillow_heif.is_supported(bands.readable(given)):
            raise
        # Its class, since registering it with Pillow would change the caller's process.
        image = pillow_heif.HeifImageFile(bands.readable(given))
    with image:
        _check_size(*image.size)
        yield image


def _tiff_layout(given: ImageOrFile) -> bands.TiffLayout | None:
    layout = None if isinstance(given, Image.Image) else bands.tiff_layout(given)
    if layout is not None:
        _check_size(layout.width, layout.height, layout.bands)
    return layout


def _header(given: ImageOrFile) -> Header:
    layout = _tiff_layout(given)
    if layout is not None and layout.decodable:
        return Header(layout.width, layout.height, layout.bands, is_deep=True)
    with _opened(given) as image:
        is_deep = bands.is_deep(image)
        # Asking a PNG for its EXIF would decode it; `info` holds what came before the pixels.
        known = image.format != "PNG" or "exif" in image.info
        turned = known and image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
        channels = 1 if image.mode in GREY_MODES else 3
        return Header(width, height, channels, is_deep, lacks_codec=layout is not None)


def _decode(given: ImageOrFile, deep: bool) -> Image.Image | Array:
    file = None if isinstance(given, Image.Image) else given
    layout = _tiff_layout(given) if deep else None
    if file is not None and layout is not None and layout.decodable:
        return bands.tiff_bands(file)
    with _opened(given) as image:
        if deep and bands.is_deep(image):
            return bands.deep_bands(image, file)
        if file is not None:
            image.draft(None, (_ENOUGH_SIDE, _ENOUGH_SIDE))
        return reduced(eight_bit(ImageOps.exif_transpose(image)))


def reduced(image: Image.Image) -> Image.Image:
    if (factor := min(image.size) // _ENOUGH_SIDE) > 1:
        image = image.reduce(factor)
    # A backbone scales the short side up, which would turn a thin strip into gigabytes.
    longest = _LONGEST_ASPECT * min(image.size)
    if max(image.size) > longest:
        image = image.resize((min(image.width, longest), min(image.height, longest)))
    return image


def _attempt(work: Callable[[ImageOrFile], Result], given: ImageOrFile) -> Result | str:
    try:
        return work(given)
    except Image.DecompressionBombError:
        return f"the image has more than the limit of {limits.IMAGE_PIXELS:,} pixels"
    except UnidentifiedImageError:
        if not isinstance(given, Image.Image) and (layout := _layout_if_intact(given)):
            hint = "" if layout.decodable else ", and its compression needs the package imagecodecs"
            return f"the TIFF has {layout.bands} bands, unlike the known images{hint}"
        return f"not an image in a format that oodit reads ({', '.join(_FORMATS)}, HEIF)"
    except Exception as error:  # decoders raise many types; one file must not end a run
        return f"the image cannot be decoded: {getattr(error, 'strerror', None) or error}"


def _layout_if_intact(file: ImageFile) -> bands.TiffLayout | None:
    try:
        return bands.tiff_layout(file)
    except Exception:
        return None


def read_headers(images: Sequence[ImageOrFile]) -> list[Header | str]:
    """Each header, or the reason why there is none."""
    return runtime.in_threads(partial(_attempt, _header), images)


def full_size(given: ImageOrFile, decoded: Image.Image) -> tuple[int, int]:
    """The height and width that `decoded` had before it was reduced."""
    if max(decoded.size) < _ENOUGH_SIDE and max(decoded.size) < _LONGEST_ASPECT * min(decoded.size):
        return decoded.height, decoded.width
    header = _attempt(_header, given)
    sides = decoded.size if isinstance(header, str) else (header.width, header.height)
    # A header need not show that the image is turned.
    short, long = sorted(sides)
    return (long, short) if decoded.height > decoded.width else (short, long)


def decode(given: ImageOrFile, deep: bool) -> Image.Image | Array | str:
    """The image, or the reason why it is unreadable.

    With `deep`, one that `Header.is_deep` comes as an array of (bands, height, width).
    """
    return _attempt(partial(_decode, deep=deep), given)
