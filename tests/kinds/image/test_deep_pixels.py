"""More than 8 bits, and more than three bands."""

import numpy as np
import onnxruntime
import pytest
import tifffile
import torch
from PIL import Image
from samples import photo, thermal_images, tiny_image_model

from oodit import Detector, InputError, TorchModule, View

RANDOM = np.random.default_rng(0)


def tiffs(folder, images, **options):
    folder.mkdir()
    for number, pixels in enumerate(images):
        tifffile.imwrite(folder / f"{number:03}.tif", pixels, **options)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("form", ["uint16", "float32", "int16"])
@pytest.mark.parametrize("as_files", [True, False])
def test_a_hot_spot_is_found_and_a_backbone_sees_full_contrast(tmp_path, form, as_files):
    def given(name, count, seed, heat=0):
        images = thermal_images(count, seed=seed, heat=heat).astype(form)
        return tiffs(tmp_path / name, images) if as_files else images

    known, hot = given("known", 100, 0), given("hot", 20, 2, heat=10)
    detector = Detector().fit(known)
    assert detector.is_outlier(given("clean", 100, 1)).mean() < 0.15
    assert detector.is_outlier(hot).all()

    tiny_image_model(tmp_path / "net")
    detector = Detector(["pretrained:knn"], backbone=tmp_path / "net").fit(known)
    low, high = np.array(detector.info()["pixel_window"]) * (1 if form == "float32" else 65535)
    assert (low, high) == pytest.approx((29_550 - 50, 29_550 + 50), abs=3)
    stretched = (thermal_images(20, seed=2, heat=10) - low) / (high - low)
    twins = [Image.fromarray(np.rint(255 * one.clip(0, 1)).astype(np.uint8)) for one in stretched]
    if form == "float32" and not as_files:  # such a model takes only floats on its own scale
        twins = (low + np.stack(twins) / 255 * (high - low)).astype(form)
    np.testing.assert_allclose(
        detector.outlier_score(hot), detector.outlier_score(twins), rtol=0.03
    )


def test_files_arrays_and_the_export_agree(tmp_path):
    detector = Detector().fit(tiffs(tmp_path / "known", thermal_images(60)))
    new = np.concatenate([thermal_images(3, seed=1), thermal_images(3, seed=2, heat=10)])
    expected = detector.outlier_score(tiffs(tmp_path / "new", new))
    np.testing.assert_allclose(detector.outlier_score(new), expected, rtol=1e-4)
    detector.export(tmp_path / "m.onnx")
    feed = {"images": new[..., None].astype(np.float32) / 65535}
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["score"], feed)[0]
    np.testing.assert_allclose(found, expected, rtol=0.02)


def test_a_users_module_gets_their_own_values():
    images, seen = thermal_images(30, side=4).astype(np.float32), []
    module = torch.nn.Flatten()
    module.register_forward_hook(lambda _, inputs, output: seen.append(inputs[0].numpy()))
    assert Detector([View(TorchModule(module), "knn")]).fit(images).info()["pixel_window"]
    np.testing.assert_array_equal(seen[0], images)


@pytest.mark.parametrize(
    ("bands", "dtype", "layout"),
    [(4, "uint8", "contig"), (6, "uint16", "separate"), (2, "float32", "contig")],
)
def test_the_last_band_of_a_tiff_counts(tmp_path, bands, dtype, layout):
    def folder(name, count, last):
        pixels = RANDOM.normal([100] * (bands - 1) + [last], 6, (count, 16, 16, bands)).astype(
            dtype
        )
        pixels = np.moveaxis(pixels, 3, 1) if layout == "separate" else pixels
        return tiffs(tmp_path / name, pixels, photometric="minisblack", planarconfig=layout)

    detector = Detector(["raw:knn"]).fit(folder("known", 100, 200))
    assert detector.info()["input"].startswith(f"{bands}-channel")
    assert detector.is_outlier(folder("clean", 60, 200)).mean() < 0.2
    assert detector.is_outlier(folder("dry", 10, 150)).all()
    assert f"3 bands, the known images {bands}" in detector.inspect([photo(0)]).reason[0]


def test_a_band_that_cannot_be_decoded_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tifffile.TIFF, "DECOMPRESSORS", {})
    for seed in range(25):
        photo(seed, (8, 8)).convert("RGBX").save(tmp_path / f"{seed}.tif", compression="tiff_lzw")
    with pytest.raises(InputError, match=r"bands and bits of 25 TIFFs.*imagecodecs"):
        Detector(["raw:knn"]).fit(tmp_path)


@pytest.mark.parametrize(
    ("form", "axes", "channels", "dtype"),
    [
        ("imagej", "CYX", 3, "uint8"),
        ("imagej", "ZCYX", 2, "uint16"),
        ("ome", "CYX", 3, "uint16"),
        ("ome", "CZYX", 5, "uint8"),
    ],
)
def test_channels_that_are_pages_are_all_read(tmp_path, form, axes, channels, dtype):
    stacks = RANDOM.integers(40, 200, (36, 4, channels, 8, 8)).astype(dtype)
    stored = {"CYX": stacks[:, 0], "ZCYX": stacks, "CZYX": stacks.swapaxes(1, 2)}[axes]
    paged = {form: True, "metadata": {"axes": axes}, "photometric": "minisblack"}
    plain = {"photometric": "rgb" if channels == 3 else "minisblack", "planarconfig": "separate"}
    scores = []
    for name, images, options in [("paged", stored, paged), ("plain", stacks[:, 0], plain)]:
        detector = Detector(["raw:knn"]).fit(tiffs(tmp_path / name, images[:30], **options))
        scores.append(detector.outlier_score(tiffs(tmp_path / f"{name}2", images[30:], **options)))
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(*scores)
