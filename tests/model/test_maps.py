from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import blobs, digits, fabric, tiny_image_model

import oodit
from oodit import Detector, InputError

TOP_RIGHT = (0.87, 0.13)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    tiny_image_model(folder)
    return Detector(backbone=folder).fit([fabric(seed) for seed in range(100)])


def peak(heat):
    """Its x and y, in shares."""
    return (np.unravel_index(heat.argmax(), heat.shape) / np.array(heat.shape))[::-1]


@pytest.mark.slow
def test_most_good_photos_are_calm_and_a_stain_is_not(detector):
    good = detector.maps([fabric(seed) for seed in range(100, 300)])
    assert 0.8 < np.mean([heat.max() < 1 for heat in good]) < 0.99
    stained = [fabric(300, flaw=TOP_RIGHT), fabric(301, flaw=(0.13, 0.87))]
    first, second = detector.maps(stained)
    assert first.max() > 2
    np.testing.assert_allclose([peak(first), peak(second)], [TOP_RIGHT, (0.13, 0.87)], atol=0.14)
    places = [reason.split("look at the ")[1] for reason in detector.inspect(stained).reason]
    assert places == ["top right", "bottom left"]
    np.testing.assert_allclose(detector.maps(stained[:1])[0], first, atol=0.05)


def test_a_map_has_its_photos_own_size_and_orientation(detector, tmp_path):
    large = fabric(0, flaw=TOP_RIGHT).resize((2400, 1300))
    exif = Image.Exif()
    exif[0x0112] = 6  # turn it clockwise to show it
    large.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "b.jpg").write_text("broken")
    fabric(1, (70, 131)).save(tmp_path / "c.png")
    maps = detector.maps(tmp_path)
    assert [heat.shape for heat in maps] == [(1300, 2400), (0, 0), (131, 70)]
    np.testing.assert_allclose(peak(maps[0]), TOP_RIGHT, atol=0.14)


def test_small_images_use_their_residual():
    data = digits(images=True)
    marked = data.known[:20].copy()
    marked[:, 6:, :1] = 255
    maps = Detector().fit(data.train).maps(marked)
    x, y = np.median([peak(heat) for heat in maps], axis=0)
    assert maps[0].shape == (8, 8)
    assert x < 0.2
    assert y > 0.7


def test_a_model_without_maps_says_which_views_give_them():
    images = digits(images=True).train[:50]
    for fitted, data in (
        (Detector(["raw:knn"]).fit(images), images),
        (Detector(["pca:residual"]).fit(blobs(50)[0]), blobs(5)[0]),
    ):
        with pytest.raises(InputError, match=r"patch-knn.*pca:residual"):
            fitted.maps(data)


def test_a_released_model_gets_maps_by_recalibrating():
    data = digits(images=True)
    old = oodit.load(Path(__file__).parents[1] / "fixtures" / "format-1" / "images.oodit")
    with pytest.raises(InputError, match="recalibrate"):
        old.maps(data.known)
    assert old.recalibrate(data.known).maps(data.unknown[:1])[0].shape == (8, 8)


def test_the_command_writes_one_file_for_each_photo(cli, detector):
    detector.save("m")
    Path("new/line 2").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "line 2/b.png"):
        fabric(0, flaw=TOP_RIGHT).save(f"new/{name}")
    Path("new/broken.png").touch()
    assert len(cli("score m new --maps maps").table) == 4
    names = sorted(path.relative_to("maps").as_posix() for path in Path("maps").rglob("*.png"))
    assert names == ["a-2.png", "a.png", "line 2/b.png"]
    expected = detector.maps("new/line 2/b.png")[0].clip(0, 5.1)
    np.testing.assert_allclose(
        np.asarray(Image.open("maps/line 2/b.png")) / 50, expected, atol=0.02
    )
    cli("score m new --maps new/maps").refused("another folder")


def test_an_id_does_not_lead_out_of_the_folder(cli):
    Path("work").mkdir()
    for seed in range(25):
        fabric(seed, (20, 20)).save(f"work/{seed}.png")
    rows = [f"../../up{seed},{seed}.png" for seed in range(25)]
    Path("work/list.csv").write_text("\n".join(["name,path", *rows]))
    assert cli("fit work/list.csv --id name --view pca:residual -o m").code == 0
    assert cli("score m work/list.csv --maps out").code == 0
    assert len(list(Path("out").glob("up*.png"))) == 25
