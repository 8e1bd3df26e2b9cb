import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import digits, photo, photo_folder

from oodit import Detector, OoditWarning
from oodit.data.image import decoding
from oodit.data.source import Records
from oodit.evaluation import metrics


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return Detector(["raw:knn(k=1)"]).fit(photo_folder(tmp_path_factory.mktemp("train"), 40))


def pixels(detector, picture):
    return detector._fitted.schema.prepare(Records([picture])).values[0]


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "degrees"), [(3, 180), (6, 90), (8, 270)])
def test_exif_orientation(detector, tmp_path, orientation, degrees, suffix):
    exif, path = Image.Exif(), tmp_path / f"turned.{suffix}"
    exif[0x0112] = orientation
    photo(50).rotate(degrees, expand=True).save(
        path, exif=exif, **({} if suffix == "tif" else {"quality": 100})
    )
    assert np.abs(pixels(detector, path) - pixels(detector, photo(50))).mean() < 0.01
    assert decoding.read_headers([path])[0][:2] == (48, 40)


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
def test_any_form_gives_the_same_pixels(detector, tmp_path, name, convert):
    convert(photo(50)).save(tmp_path / name)
    assert np.abs(pixels(detector, tmp_path / name) - pixels(detector, photo(50))).mean() < 0.015


def test_grey_16_bit_interlaced_transparent_and_animated(detector, tmp_path):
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
    assert pixels(detector, Image.new("RGBA", (9, 9), (9, 9, 9, 0))).min() == pytest.approx(1)


def test_what_a_folder_holds(cli):
    root = photo_folder(Path(".hidden") / "photos", 24)
    for name in (
        "warm/Été 1.JPG",
        "warm/deep/er/x.webp",
        ".ipynb_checkpoints/x.png",
        "__MACOSX/warm/x.png",
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        photo(len(name), (90, 30)).save(root / name)
    for name in (".DS_Store", "warm/._x.jpg", "cold/Thumbs.db", "README.md"):
        (root / name).write_text("not a picture")
    (root / "warm" / "loop").symlink_to(root.resolve())
    outcome = cli("fit", root, "--view pca:knn -o m")
    assert "cold, warm\n" in outcome.out
    assert "warning" not in outcome.err
    table = cli("score m", root).table
    assert len(table) == 26
    assert {"warm/Été 1.JPG", "warm/deep/er/x.webp"} < set(table.id)
    assert list(cli("score m", root / "cold" / "001.png").table.id) == ["001.png"]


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


def test_arrays_in_either_layout_match_their_images():
    images = [photo(seed, (100, 80)) for seed in range(30)]
    array, detector = np.stack(images), Detector(["pca:residual"]).fit(images[:25])
    expected = detector.outlier_score(images[25:])
    for same in (array[25:], array[25:].transpose(0, 3, 1, 2), array[25:] / 255):
        np.testing.assert_allclose(detector.outlier_score(same), expected, rtol=1e-3)
    broken = array[25:] / 255
    broken[1, 0, 0] = np.nan
    assert list(np.isnan(detector.outlier_score(broken))) == [False, True, False, False, False]


def test_a_large_photo_is_reduced_as_it_is_decoded(tmp_path):
    photo(0, (4000, 3000)).save(tmp_path / "large.jpg")
    large, strip = decoding.decode_all([tmp_path / "large.jpg", Image.new("L", (2, 60_000))])
    assert 512 <= min(large.size) < 1024
    assert strip.size == (2, 40)


@pytest.mark.parametrize(("labelled", "least"), [(True, 0.96), (False, 0.93)])
def test_the_default_for_small_grey_images(labelled, least):
    data = digits(images=True)
    detector = Detector().fit(data.train, data.labels if labelled else None)
    assert detector.info()["backbones"] == []
    assert (
        metrics.auroc(detector.outlier_score(data.known), detector.outlier_score(data.unknown))
        > least
    )
