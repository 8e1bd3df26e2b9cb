"""Decoding any image: to upright 8-bit grey or RGB, or on request to all that it holds."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from oodit.core import Array, limits, runtime
from oodit.numerics.pixels import GREY_MODES, eight_bit, resampled

#: An encoded image: its path, or its content.
ImageFile = PathLike[str] | bytes
ImageOrFile = Image.Image | ImageFile
Result = TypeVar("Result")

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
#: Unless a model reads in detail, it needs no more than this. Larger photos shrink as they decode.
_ENOUGH_SIDE = 512
_LONGEST_ASPECT = 20
#: The key in a reduced image's `info` of the height and width that it had.
_FULL_SIZE = "oodit: full size"
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
#: As the TIFF standard numbers them.
_PLAIN_PHOTOMETRICS, _ALPHA_SAMPLES = (1, 2), (1, 2)


class Header(NamedTuple):
    width: int
    height: int
    #: Without any that a TIFF marks as transparency.
    channels: int
    #: Whether 8-bit grey or RGB would lose some of it.
    is_deep: bool = False
    #: Whether that loss cannot be helped without the package imagecodecs.
    lacks_codec: bool = False
    #: Whether each channel is a page, of which Pillow would give only the first.
    in_pages: bool = False


def readable(file: ImageFile) -> Any:
    return io.BytesIO(file) if isinstance(file, bytes) else file


def _is_tiff(file: ImageFile) -> bool:
    if isinstance(file, bytes):
        return file.startswith(_TIFF_STARTS)
    with open(file, "rb") as stream:
        return stream.read(4) in _TIFF_STARTS


def _check_size(width: int, height: int, channels: int = 1) -> None:
    if width * height * max(1, channels / 4) > limits.IMAGE_PIXELS:
        raise Image.DecompressionBombError


@contextmanager
def _channel_pages(file: ImageFile) -> Iterator[list[Any]]:
    """The first page, or one for each channel of the first frame of an ImageJ or OME file."""
    import tifffile

    # An OME file may name other files, which must not be opened on its word.
    with tifffile.TiffFile(readable(file), _multifile=False) as tiff:
        pages: list[Any] = [tiff.pages.first]
        if tiff.pages.is_multipage and (tiff.is_imagej or tiff.is_ome or tiff.is_shaped):
            series = tiff.series[0]
            outer = series.axes.removesuffix(series.keyframe.axes)
            if "C" in outer and len(series) == math.prod(series.shape[: len(outer)]):
                channels, *inner = series.shape[outer.index("C") : len(outer)]
                found = (series[channel * math.prod(inner)] for channel in range(channels))
                pages = [page.aspage() for page in found if page is not None]
        yield pages


def _tiff_header(given: ImageOrFile) -> Header | None:
    """None unless it is a TIFF file that Pillow cannot give whole."""
    if isinstance(given, Image.Image) or not _is_tiff(given):
        return None
    import tifffile

    with _channel_pages(given) as pages:
        page, count = pages[0], len(pages)
    bands = page.samplesperpixel - sum(extra in _ALPHA_SAMPLES for extra in page.extrasamples)
    bands *= count
    is_plain_colour = (
        bands == 3 and page.bitspersample <= 8 and (page.photometric == 2 or count > 1)
    )
    is_plain_grey = bands == 1 and page.dtype not in (np.float16, np.float64)
    is_plain = page.photometric not in _PLAIN_PHOTOMETRICS or is_plain_grey or is_plain_colour
    if is_plain and count == 1:
        return None
    decodable = (
        page.compression in tifffile.TIFF.DECOMPRESSORS
        and page.predictor in tifffile.TIFF.UNPREDICTORS
    )
    _check_size(page.imagewidth, page.imagelength, bands)
    return Header(
        page.imagewidth, page.imagelength, bands, not is_plain_colour, not decodable, count > 1
    )


def tiff_bands(file: ImageFile) -> Array:
    """(bands, height, width) of the first frame, as they are stored."""
    with _channel_pages(file) as pages:
        return np.concatenate([_page_bands(page) for page in pages])


def _page_bands(page: Any) -> Array:
    stored: Array = page.asarray(maxworkers=1)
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


@contextmanager
def _opened(given: ImageOrFile) -> Iterator[Image.Image]:
    if isinstance(given, Image.Image):
        _check_size(*given.size)
        yield given
        return
    try:
        image: Image.Image = Image.open(readable(given), formats=_FORMATS)
    except UnidentifiedImageError:
        import pi_heif

        if not pi_heif.is_supported(readable(given)):
            raise
        # Its class, since registering it with Pillow would change the caller's process.
        image = pi_heif.HeifImageFile(readable(given))
    with image:
        _check_size(*image.size)
        yield image


def _header(given: ImageOrFile) -> Header:
    tiff = _tiff_header(given)
    if tiff is not None and (tiff.in_pages or not tiff.lacks_codec):
        return tiff
    with _opened(given) as image:
        has_depth = is_deep(image)
        # Asking a PNG for its EXIF would decode it; `info` holds what came before the pixels.
        known = image.format != "PNG" or "exif" in image.info
        turned = known and image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
        channels = 1 if image.mode in GREY_MODES else 3
        return Header(width, height, channels, has_depth, lacks_codec=tiff is not None)


def _decode(given: ImageOrFile, deep: bool, detail: Sequence[int] | None) -> Image.Image | Array:
    file = None if isinstance(given, Image.Image) else given
    tiff = _tiff_header(given)
    if file is not None and tiff is not None and (tiff.in_pages or (deep and not tiff.lacks_codec)):
        bands = tiff_bands(file)
        return bands if tiff.is_deep else reduced(Image.fromarray(np.dstack(list(bands))), detail)
    with _opened(given) as image:
        if deep and is_deep(image):
            return deep_bands(image, file)
        # A draft has slightly other pixels than an exported graph would be given.
        if file is not None and detail is None:
            image.draft(None, (_ENOUGH_SIDE, _ENOUGH_SIDE))
        return reduced(eight_bit(ImageOps.exif_transpose(image)), detail)


def reduced(image: Image.Image, detail: Sequence[int] | None = None) -> Image.Image:
    """To the height and width of `detail`, or else to what is enough for a whole picture."""
    if detail is not None:
        small = resampled(image, detail)
        small.info[_FULL_SIZE] = image.height, image.width
        return small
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
        if isinstance(tiff := _attempt(_tiff_header, given), Header):
            hint = ", and its compression needs the package imagecodecs" if tiff.lacks_codec else ""
            return f"the TIFF has {tiff.channels} bands, unlike the known images{hint}"
        return tiff or f"not an image in a format that oodit reads ({', '.join(_FORMATS)}, HEIF)"
    except ModuleNotFoundError:
        raise
    except Exception as error:  # decoders raise many types; one file must not end a run
        return f"the image cannot be decoded: {getattr(error, 'strerror', None) or error}"


def read_headers(images: Sequence[ImageOrFile]) -> list[Header | str]:
    """Each header, or the reason why there is none."""
    return runtime.in_threads(partial(_attempt, _header), images)


def full_size(given: ImageOrFile, decoded: Image.Image) -> tuple[int, int]:
    """The height and width that `decoded` had before it was reduced."""
    if _FULL_SIZE in decoded.info:
        height, width = decoded.info[_FULL_SIZE]
        return height, width
    if max(decoded.size) < _ENOUGH_SIDE and max(decoded.size) < _LONGEST_ASPECT * min(decoded.size):
        return decoded.height, decoded.width
    header = _attempt(_header, given)
    sides = decoded.size if isinstance(header, str) else (header.width, header.height)
    # A header need not show that the image is turned.
    short, long = sorted(sides)
    return (long, short) if decoded.height > decoded.width else (short, long)


def decode(
    given: ImageOrFile, deep: bool, detail: Sequence[int] | None = None
) -> Image.Image | Array | str:
    """The image, or the reason why it is unreadable.

    With `deep`, one that `Header.is_deep` comes as an array of (bands, height, width).
    """
    return _attempt(partial(_decode, deep=deep, detail=detail), given)
