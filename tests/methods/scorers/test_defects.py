"""The scorer of defects against its formula, and the default for photos that are alike."""

import io
import itertools

import numpy as np
import pytest
from model_files import stored
from PIL import Image, ImageDraw
from samples import fabric, needs_hub, photo, tiny_image_model
from scipy.ndimage import convolve1d, gaussian_filter
from scipy.spatial.distance import cdist

import oodit
from oodit import Detector, InputError
from oodit.calibration.few import FewCalibrator
from oodit.methods.scorers import SCORERS
from oodit.parts import Encoding

pytestmark = pytest.mark.filterwarnings("ignore:.*verdicts are estimates")
GROUND, FIRST, SECOND, FOREIGN = np.random.default_rng(0).normal(size=(4, 64))


def parts(photos, seed, first=(2, 2), second=(10, 12), noise=0.3, extra=None):
    """Two parts of 4 x 4 patches on a plain ground, each given by its corner."""
    vectors = np.tile(GROUND, (photos, 16, 18, 1))
    for corner, look, side in ((first, FIRST, 4), (second, SECOND, 4), (extra, FOREIGN, 1)):
        if corner is not None:
            vectors[:, corner[0] : corner[0] + side, corner[1] : corner[1] + side] = look
    vectors += noise * np.random.default_rng(seed).normal(size=vectors.shape)
    unit = vectors / np.linalg.norm(vectors, axis=3, keepdims=True)
    return Encoding(np.zeros((photos, 1)), patches=np.rint(127 * unit).astype(np.int8))


def fitted(training, spec="defects"):
    scorer = SCORERS.build(spec)
    scorer.fit(training, None, 0)
    return scorer


def test_the_score_is_the_formula():
    train, new = parts(3, 0), Encoding.join([parts(2, 1, first=(2, 9)), parts(1, 2, noise=2)])
    scorer, rows = fitted(train), new.patches.reshape(-1, 64)
    grids = cdist(rows, train.patches.reshape(-1, 64), "cosine").min(axis=1).reshape(3, 16, 18)
    levels = np.quantile(grids, 0.9, axis=(1, 2))
    assert levels[0] < scorer.most_level < levels[2]
    grids -= 0.7 * np.minimum(levels, scorer.most_level)[:, None, None]
    known, areas = (e.patches.reshape(3, 8, 2, 9, 2, 64).sum((2, 4)) for e in (train, new))
    beyond = np.empty((3, 8, 9))
    for row, column in itertools.product(range(8), range(9)):
        near = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        foreign = cdist(areas[:, row, column], known[:, *near].reshape(-1, 64), "cosine").min(
            axis=1
        )
        missing = [
            cdist(known[:, row, column], a[near].reshape(-1, 64), "cosine").min() for a in areas
        ]
        beyond[:, row, column] = np.maximum(foreign, missing) - scorer.layout.margin
    both = np.stack([grids, 2 * beyond.clip(0).repeat(2, 1).repeat(2, 2)])
    for axis in (2, 3):
        both = convolve1d(both, [0.1, 0.8, 0.1], axis, mode="nearest")
    np.testing.assert_allclose(scorer.distances(new), both.sum(axis=0), atol=0.02)
    spots = np.sort(both[0].reshape(3, -1))[:, -3:].mean(axis=1)
    places = np.sort(beyond.reshape(3, -1))[:, -5:].mean(axis=1)
    np.testing.assert_allclose(scorer.score(new), spots + 2 * places.clip(0), 0.02)


def test_a_blank_frame_outscores_good_photos_though_each_of_its_patches_is_known():
    def half_plain(seed):
        random = np.random.default_rng(seed)
        vectors = np.where(random.random((4, 16, 18, 1)) < 0.4, GROUND, FIRST)
        vectors = vectors + 0.3 * random.normal(size=vectors.shape)
        unit = vectors / np.linalg.norm(vectors, axis=3, keepdims=True)
        return Encoding(np.zeros((4, 1)), patches=np.rint(127 * unit).astype(np.int8))

    scorer, blank = fitted(half_plain(0), "defects(by_place=false)"), parts(2, 2, None, None)
    assert scorer.score(blank).min() > 10 * scorer.score(half_plain(1)).max()


@pytest.mark.parametrize(
    ("fault", "corner"),
    [
        ({"first": (10, 2)}, (10, 2)),
        ({"first": (10, 12), "second": (2, 2)}, (2, 2)),
        ({"second": None}, (10, 12)),
    ],
    ids=["misplaced", "swapped", "missing"],
)
def test_a_fault_of_layout_is_shown_only_by_place(fault, corner):
    train, good, bad = parts(8, 0, second=(10, 12)), parts(30, 1), parts(1, 2, **fault)
    scorer, blind = fitted(train), fitted(train, "defects(by_place=false)")
    usual = scorer.score(good).max()
    assert scorer.distances(bad)[0][corner[0] :, corner[1] :][:4, :4].max() > 3 * usual
    assert blind.score(bad)[0] < 1.1 * blind.score(good).max()
    assert scorer.score(parts(1, 3, first=(2, 4)))[0] < 1.2 * usual


def test_a_part_that_lies_anywhere_may_do_so():
    corners = np.random.default_rng(0).integers(12, size=(40, 2))
    photos = [parts(1, seed, tuple(at), None) for seed, at in enumerate(corners)]
    train, good = Encoding.join(photos[:10]), Encoding.join(photos[10:])
    scorer, blind = fitted(train), fitted(train, "defects(by_place=false)")
    assert np.mean(scorer.score(good) == blind.score(good)) > 0.8
    bad = parts(1, 99, (2, 2), None, extra=(9, 9))
    assert scorer.score(bad)[0] > 3 * np.median(scorer.score(good))


def test_a_lift_of_every_patch_is_forgiven_only_so_far():
    scorer = fitted(parts(8, 0), "defects(by_place=false)")
    scorer_of_steady = fitted(parts(8, 0, noise=0.03), "defects(by_place=false)")
    usual, lifted, other = (scorer.score(parts(20, 1, noise=n)).mean() for n in (0.3, 0.36, 1))
    assert lifted - usual < 0.015 < 0.1 < other - usual
    steady = scorer_of_steady.score(parts(20, 1, noise=0.03)).max()
    assert scorer_of_steady.score(parts(1, 1, noise=0.2))[0] > 10 * steady


@pytest.mark.slow
@pytest.mark.parametrize("count", [4, 8, 16])
def test_the_false_alarm_rate_of_a_few_photos(count):
    """They are scored as a fit does: each by all the others. Like real ones, some are rougher."""
    random, rows, rates = np.random.default_rng(0), np.arange(count), []

    def drawn(photos):
        noises = 0.3 * random.lognormal(0, 0.1, photos)
        return Encoding.join([parts(1, random.integers(2**32), noise=each) for each in noises])

    for _ in range(160 // count):
        train, new = drawn(count), drawn(30)
        held = [fitted(train.take(rows != at)).score(train.take([at])) for at in rows]
        limit = FewCalibrator.fit(held, "cross").threshold(0.05)
        rates.append(np.mean(fitted(train).score(new) > limit))
    assert 0.01 < np.mean(rates) < 0.08


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    tiny_image_model(folder := tmp_path_factory.mktemp("backbone"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("count", [12, 20])
def test_a_whole_fit_flags_a_stain_at_about_the_asked_rate(backbone, count):
    rates, caught = [], []
    for trial in range(20):
        photos = np.stack([fabric(100 * trial + seed, (72, 64)) for seed in range(count + 40)])
        detector = Detector(backbone=backbone, examples=False, random_state=trial).fit(
            photos[:count]
        )
        rates.append(detector.is_outlier(photos[count:]).mean())
        caught.append(detector.is_outlier([fabric(0, flaw=(0.4, 0.6))])[0])
    assert detector.info()["views"][0].endswith("detail=[64,72]):defects")
    assert detector.info()["guarantee"].startswith("an estimate" if count < 19 else "approximate")
    assert 0.005 < np.mean(rates) < 0.08
    assert np.mean(caught) > 0.8


def test_two_photos_fit_and_say_that_they_flag_nothing(backbone):
    with pytest.warns(oodit.OoditWarning, match="nothing will be flagged"):
        Detector(backbone=backbone).fit([fabric(0), fabric(1)])


def test_one_photo_is_told_that_three_would_do():
    with pytest.raises(InputError, match="or 3 if they are photos of one product"):
        Detector(["raw:knn"]).fit([fabric(0)])


def test_a_large_photo_is_tiled_alike_from_a_file_and_an_array(backbone, tmp_path):
    photos = [fabric(seed, (1500, 700)) for seed in range(3)]
    detector = Detector(backbone=backbone).fit(photos)
    assert stored(detector, "scorer/defects")["grid"] == [35, 75]
    new = fabric(9, (1500, 700))
    ImageDraw.Draw(new).rectangle((1200, 100, 1220, 120), "blue")
    new.save(tmp_path / "new.jpg")
    as_array = np.asarray(Image.open(tmp_path / "new.jpg"))[None]
    assert detector.outlier_score(tmp_path / "new.jpg") == detector.outlier_score(as_array)
    [heat] = detector.maps(tmp_path / "new.jpg")
    assert heat.shape == (700, 1500)
    np.testing.assert_allclose(np.unravel_index(heat.argmax(), heat.shape), (110, 1210), atol=20)


def test_classes_keep_the_views_that_tell_them_apart(backbone):
    detector = Detector(backbone=backbone).fit([fabric(n) for n in range(20)], np.arange(20) % 2)
    *others, last = detector.info()["views"]
    assert last.endswith(":defects(trust=5.0)")
    assert any(":knn" in view for view in others)


def test_a_detail_is_a_height_and_a_width(backbone):
    with pytest.raises(InputError, match="height and a width"):
        Detector(["pretrained(detail=[64]):defects"], backbone=backbone).fit([photo(0), photo(1)])


def test_the_users_network_never_gets_a_resized_photo(backbone, tmp_path):
    tiny_image_model(tmp_path, classes=2)
    guard = Detector(["pretrained(detail=[64,64]):defects"], backbone=backbone, network=tmp_path)
    with pytest.raises(InputError, match="what your network sees"):
        guard.fit([photo(0), photo(1)])


def plate(seed, size):
    """Brushed metal, with a dark bolt in the top left."""
    grain = gaussian_filter(np.random.default_rng(seed).normal(size=size[::-1]), (1.5, 6))
    image = Image.fromarray((150 + 8 * grain / grain.std()).astype(np.uint8))
    ImageDraw.Draw(image).ellipse((40, 40, 110, 110), 60)
    return image


@pytest.mark.slow
def test_the_real_backbone_sees_a_hairline_but_not_another_day_or_a_seam():
    needs_hub("images")
    size = (1500, 420)
    detector = Detector().fit([plate(seed, size) for seed in range(8)])
    good, cracked = plate(20, size), plate(21, size)
    ImageDraw.Draw(cracked).line((740, 200, 770, 230), 90, 2)
    good.save(buffer := io.BytesIO(), "jpeg", quality=80)
    changed = [good.point(lambda level, by=by: by * level) for by in (0.9, 1.1)]
    changed += [Image.open(buffer), good.resize(size, Image.Resampling.BICUBIC, (6, 0, *size))]
    assert list(detector.is_outlier([cracked, good, *changed])) == [True] + [False] * 5
    by_column = np.mean(detector.maps([plate(n, size) for n in range(30, 34)]), axis=(0, 1))
    assert np.ptp(by_column[200:-50]) < 0.25
