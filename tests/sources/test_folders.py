from pathlib import Path

import pytest
from samples import bytes_kept, photo, photo_folder

from oodit import Detector, OoditWarning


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


def test_a_folder_is_listed_once_in_order_and_compactly(tmp_path):
    names = [f"{folder}{n}.png" for folder in ("a/", "a b/", "a/b/", "a") for n in range(500)]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    detector = Detector(["raw:knn"]).fit([photo(seed, (4, 4)) for seed in range(20)])
    stream, size = bytes_kept(lambda: detector.inspect_batches(tmp_path))
    (tmp_path / "a" / "0-late.png").touch()
    ids = [id_ for table in stream for id_ in table.id]
    assert ids == sorted(names, key=lambda name: name.split("/"))
    assert size < 30 * len(names)


@pytest.mark.parametrize(
    "splits", ["train test", "seg_train seg_test", "images/Training images/dev", "train17 val17"]
)
def test_the_root_of_a_data_set_is_learnt_from_its_training_split(tmp_path, splits):
    training, held_out = splits.split()
    photo_folder(tmp_path / training, 30)
    photo_folder(tmp_path / held_out, 6, classes=["bent"])
    with pytest.warns(OoditWarning, match=f"Learning only from .*{training}"):
        assert Detector(["raw:knn"]).fit(tmp_path).info()["classes"] == ["cold", "warm"]


def test_each_product_may_have_splits_of_its_own(tmp_path):
    for number, name in enumerate(["nut/train", "nut/test", "pill/train", "pill/test"]):
        photo_folder(tmp_path / name, 12, first_seed=12 * number)
    with pytest.warns(OoditWarning, match="Learning only from"):
        info = Detector(["raw:knn"]).fit(tmp_path).info()
    assert (info["classes"], info["n_training"]) == (["nut", "pill"], 24)


def test_classes_may_have_the_words_of_splits(tmp_path):
    photo_folder(tmp_path, 30, classes=["bullet train", "test tube"])
    assert Detector(["raw:knn"]).fit(tmp_path).info()["classes"] == ["bullet train", "test tube"]


def test_files_that_are_no_images_are_counted(tmp_path):
    photo_folder(tmp_path, 30)
    (tmp_path / "warm" / "scan.dcm").touch()
    with pytest.warns(OoditWarning, match=r"passing over 1 file .*\(\.dcm\)"):
        Detector(["raw:knn"]).fit(tmp_path)
