"""The decoder of one image, and the window of its values."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from samples import photo

from oodit.kinds.image import decoding
from oodit.kinds.image.window import find_window


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(3000, dtype=np.uint16), [0, 4095 / 65535]),
        (np.arange(900, dtype=np.uint16), [0, 1023 / 65535]),
        (np.linspace(0, 250, 999, dtype=np.float32), [0, 255]),
        (np.linspace(20, 24, 1001), [18, 26]),
        (np.r_[np.linspace(20, 24, 1001), [np.nan, -3.4e38] * 99], [18, 26]),
        (np.arange(60_000, dtype=np.uint16), None),
        (np.arange(20, dtype=np.uint16) * 257, None),
        (np.arange(17), None),
        (np.linspace(0.1, 0.8, 99), None),
    ],
)
def test_the_window(values, expected):
    found = find_window([values])
    assert found == (expected and pytest.approx(expected, rel=1e-3))


def test_a_colour_png_keeps_its_low_bytes():
    pixels = np.random.default_rng(0).integers(4096, size=(5, 7, 3)).astype(">u2")
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 7, 5, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    content = b"\x89PNG\r\n\x1a\n" + b"".join(framed)
    np.testing.assert_array_equal(decoding.decode(content, deep=True), np.moveaxis(pixels, 2, 0))
    assert isinstance(decoding.decode(content, deep=False), Image.Image)


def test_a_large_photo_is_reduced_as_it_is_decoded(tmp_path):
    photo(0, (4000, 3000)).save(tmp_path / "large.jpg")
    large = decoding.decode(tmp_path / "large.jpg", deep=False)
    strip = decoding.decode(Image.new("L", (2, 60_000)), deep=False)
    assert 512 <= min(large.size) < 1024
    assert strip.size == (2, 40)
