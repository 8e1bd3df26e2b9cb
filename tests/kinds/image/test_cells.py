"""Images that come as paths in a list or a table, or as bytes."""

import io
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pillow_heif
import pytest
from PIL import Image
from samples import photo, photo_folder

from oodit import Detector, InputError

VIEWS = ["pca:knn"]


@pytest.fixture
def paths(tmp_path):
    return sorted(photo_folder(tmp_path / "data" / "images", 40).rglob("*.png"))


def test_every_way_to_pass_the_same_images_gives_the_same_model(paths, tmp_path):
    folder = tmp_path / "data"
    relative = [path.relative_to(folder).as_posix() for path in paths]
    pd.DataFrame({"file": relative}).to_csv(folder / "paths.csv", index=False)
    (folder / "paths.txt").write_text("\n".join(name.replace("/", "\\") for name in relative))
    hub = datasets.Dataset.from_dict({"image": [Image.open(path).copy() for path in paths]})
    hub.to_parquet(folder / "hub.parquet")
    ways = [
        list(map(str, paths)),
        folder / "paths.csv",
        folder / "paths.txt",
        hub,
        folder / "hub.parquet",
        pd.DataFrame({"content": [path.read_bytes() for path in paths]}),
        pd.DataFrame({"pixels": [np.asarray(Image.open(path)) for path in paths]}),
    ]
    twin = Detector(VIEWS).fit(paths)
    for way in ways:
        assert Detector(VIEWS).fit(way).outlier_score([photo(99)]) == twin.outlier_score(
            [photo(99)]
        )
        np.testing.assert_array_equal(twin.outlier_score(way), twin.outlier_score(paths))


def test_a_path_that_leads_nowhere_keeps_its_row(paths):
    detector = Detector(VIEWS).fit(paths)
    table = detector.inspect([str(paths[0]), "gone.png", ""])
    assert list(table.id[:2]) == [str(paths[0]), "gone.png"]
    assert list(table.reason[1:]) == ["there is no file gone.png", "it names no image"]
    with pytest.raises(InputError, match="holds text"):
        detector.inspect(["no path at all"])


def test_names_of_files_that_do_not_exist_are_no_images():
    log = pd.DataFrame({"resource": ["logo.png", "icon.gif"] * 30, "bytes": np.sin(np.arange(60))})
    assert Detector().fit(log).info()["columns"]["resource"] == "category"


@pytest.mark.parametrize("suffix", ["heic", "avif", "ppm", "jp2"])
def test_other_formats_decode_to_the_same_picture(paths, tmp_path, suffix):
    detector, picture = Detector(["raw:knn(k=1)"]).fit(paths), Image.open(paths[0])
    buffer = io.BytesIO()
    if suffix == "heic":
        pillow_heif.from_pillow(picture).save(buffer, quality=95)
    else:
        picture.save(buffer, {"jp2": "JPEG2000"}.get(suffix, suffix), quality=95)
    (file := Path(tmp_path, f"one.{suffix}")).write_bytes(buffer.getvalue())
    assert detector.outlier_score(file) < 0.25 * detector.outlier_score([photo(99)])
