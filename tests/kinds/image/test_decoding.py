import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from samples import photo, photo_folder
from spies import watched_representation

from oodit import Detector, OoditWarning, View


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return Detector(["raw:knn(k=1)"]).fit(photo_folder(tmp_path_factory.mktemp("train"), 40))


@pytest.fixture(scope="module")
def pixels(tmp_path_factory):
    """From a picture to the values that a representation gets."""
    part, batches = watched_representation()
    watching = Detector([View(part, "knn")]).fit(photo_folder(tmp_path_factory.mktemp("train"), 40))

    def of(picture):
        watching.outlier_score([picture])
        return batches[-1].values[0]

    return of


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "degrees"), [(3, 180), (6, 90), (8, 270)])
def test_exif_orientation(pixels, tmp_path, orientation, degrees, suffix):
    exif, path = Image.Exif(), tmp_path / f"turned.{suffix}"
    exif[0x0112] = orientation
    photo(50).rotate(degrees, expand=True).save(
        path, exif=exif, **({} if suffix == "tif" else {"quality": 100})
    )
    assert np.abs(pixels(path) - pixels(photo(50))).mean() < 0.01
    turned = [shutil.copy(path, tmp_path / f"{number}.{suffix}") for number in range(2)]
    with pytest.warns(OoditWarning):  # of so few
        assert Detector(["raw:knn"]).fit(turned).info()["input"].endswith("40 x 48")  # height first


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("palette.gif", lambda p: p.quantize()),
        ("alpha.png", lambda p: p.convert("RGBA")),
        ("print.tiff", lambda p: p.convert("CMYK")),
        ("print.jpg", lambda p: p.convert("CMYK")),
        ("plain.bmp", lambda p: p),
        ("large.jpg", lambda p: p.resize((2400, 2000))),
    ],
)
def test_any_form_gives_the_same_pixels(pixels, tmp_path, name, convert):
    convert(photo(50)).save(tmp_path / name)
    assert np.abs(pixels(tmp_path / name) - pixels(photo(50))).mean() < 0.015


def test_grey_16_bit_interlaced_transparent_and_animated(detector, pixels, tmp_path):
    grey = photo(50).convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    deep.save(tmp_path / "deep.png")
    deep.save(tmp_path / "deep.tif")
    grey.save(tmp_path / "interlaced.gif", interlace=True)
    for name in ("moving.gif", "pages.tif", "moving.png"):
        grey.save(tmp_path / name, save_all=True, append_images=[photo(51).convert("L")])
    np.testing.assert_allclose(
        detector.outlier_score(tmp_path), [detector.outlier_score([grey.convert("RGB")])[0]] * 6
    )
    assert pixels(Image.new("RGBA", (9, 9), (9, 9, 9, 0))).min() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_bad_file_is_unreadable_and_the_run_goes_on(detector, tmp_path):
    photo_folder(tmp_path, 24, first_seed=100, classes=["warm"])
    photo(1, (400, 400)).save(tmp_path / "warm" / "cut.jpg")
    (tmp_path / "warm" / "cut.jpg").write_bytes((tmp_path / "warm" / "cut.jpg").read_bytes()[:2000])
    (tmp_path / "warm" / "empty.png").touch()
    content = bytearray((tmp_path / "warm" / "000.png").read_bytes())
    content[16:24] = struct.pack(">II", 13_300, 13_300)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "warm" / "huge.png").write_bytes(content)
    table = detector.inspect(tmp_path).set_index("id")
    assert list(table.index[table.verdict == "unreadable"]) == [
        "warm/cut.jpg",
        "warm/empty.png",
        "warm/huge.png",
    ]
    assert "truncated" in table.reason["warm/cut.jpg"]
    assert "175,000,000 pixels" in table.reason["warm/huge.png"]
    with pytest.warns(OoditWarning, match="3 unreadable"):
        assert Detector(["pca:knn"]).fit(tmp_path).info()["n_training"] == 24
