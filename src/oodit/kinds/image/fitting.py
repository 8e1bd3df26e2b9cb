"""What the training images show of their size, channels and scale."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np

from oodit.core import Source
from oodit.errors import InputError, counted
from oodit.kinds.image import decoding
from oodit.kinds.image.decoding import Header
from oodit.kinds.image.window import Window, find_window, sample_values
from oodit.numerics.pixels import channels_first

_SAMPLED_IMAGES = 64


class ImageForm(NamedTuple):
    channels: int
    height: int
    width: int
    window: Window | None
    #: Whether files must be decoded to more than 8-bit grey or RGB.
    deep: bool = False


def form_of_arrays(source: Source) -> ImageForm:
    first = next(source.chunks()).items
    channels, height, width = channels_first(first).shape[1:]
    window = None
    if first.dtype.itemsize > 1 and first.size:
        chunks = itertools.islice(source.chunks(), _SAMPLED_IMAGES)
        window = find_window([sample_values(chunk.items) for chunk in chunks])
    return ImageForm(channels, height, width, window)


def form_of_files(source: Source) -> ImageForm:
    headers: Counter[Header] = Counter()
    deep_rows = []
    problem = None
    each = (
        chunk.problems.get(place, header)
        for chunk in source.chunks()
        for place, header in enumerate(decoding.read_headers(chunk.items))
    )
    for row, header in enumerate(each):
        if isinstance(header, str):
            problem = problem or header
            continue
        headers[header] += 1
        if header.is_deep:
            deep_rows.append(row)
    if not headers:
        raise InputError(f"{source.title}: {problem}.")
    lossy = sum(count for header, count in headers.items() if header.lacks_codec)
    if 2 * lossy >= headers.total():  # a few such files among photos are photos too
        raise InputError(
            f"{source.title}: all the bands and bits of {counted(lossy, 'TIFF')} can be read only "
            "with another package. Run: pip install imagecodecs"
        )
    usual = headers.most_common(1)[0][0]
    channels = usual.channels
    if channels == 1 and any(header.channels > 1 for header in headers):
        channels = 3
    if 2 * len(deep_rows) < headers.total():  # a few such files among photos are photos too
        return ImageForm(channels, usual.height, usual.width, None)
    sampled = source.only(np.array(deep_rows[:: 1 + len(deep_rows) // _SAMPLED_IMAGES]))
    decoded = (decoding.decode(item, True) for chunk in sampled.chunks() for item in chunk.items)
    window = find_window([sample_values(one) for one in decoded if isinstance(one, np.ndarray)])
    return ImageForm(channels, usual.height, usual.width, window, deep=True)
