import numpy as np
import pytest
from model_files import rewritten, state
from samples import blobs
from scipy.spatial.distance import cdist

import oodit
from oodit.numerics.geometry.regions import RegionalNeighbours


def sheet(rows, seed):
    """Twelve columns that follow from three, as a real table's do from a few."""
    mixing = np.random.default_rng(0).normal(size=(3, 12))
    return np.tanh(np.random.default_rng(seed).normal(size=(rows, 3)) @ mixing).astype("f")


def test_nearly_every_true_neighbour_is_found_and_each_distance_is_exact():
    reference, queries = sheet(6000, 1), sheet(300, 2)
    distances, indices = RegionalNeighbours.fit(reference, 0).nearest(queries, 10)
    exact = cdist(queries, reference)
    np.testing.assert_allclose(np.take_along_axis(exact, indices, 1), distances, rtol=1e-5)
    assert np.all(np.diff(distances) >= 0)
    assert np.mean(indices[:, 0] == exact.argmin(axis=1)) > 0.98
    assert np.mean(distances / np.sort(exact)[:, :10]) < 1.01


def test_a_common_row_does_not_crowd_out_the_rows_around_it():
    reference = sheet(6000, 1)
    reference[:4000] = 0
    distances = RegionalNeighbours.fit(reference, 0).nearest(reference, 10)[0]
    assert not distances[:, 0].any()
    assert not distances[:4000].any()


@pytest.mark.parametrize("levels", [None, 2])
def test_no_query_depends_on_its_batch(levels):
    random = np.random.default_rng(0)
    points = random.normal(size=(5100, 8)) if levels is None else random.choice(levels, (5100, 3))
    search = RegionalNeighbours.fit(points[100:].astype("f"), 0)
    together = search.nearest(np.tile(points[:100], (9, 1)).astype("f"), 4)
    alone = [search.nearest(row[None].astype("f"), 4) for row in points[:100]]
    for whole, parts in zip(together, zip(*alone, strict=True), strict=True):
        np.testing.assert_array_equal(whole[:100], np.concatenate(parts))
    assert levels is None or not together[0].any()


def test_a_small_reference_is_searched_exactly():
    X, new = blobs(500)[0], blobs(50, seed=1)[0]
    found = oodit.Detector("raw:knn(k=1,exact=false)").fit(X).outlier_score(new)
    np.testing.assert_allclose(found, cdist(new, X).min(axis=1), rtol=1e-4)


def test_a_file_whose_region_points_outside_is_refused(tmp_path):
    detector = oodit.Detector("raw:knn(exact=false)", calibration_method="split")
    detector.fit(blobs(5000)[0]).save(tmp_path / "m")

    def edit(manifest, arrays):
        name = state(manifest, "regional-neighbours")["candidates"]["$array"]
        arrays[name] = arrays[name] + 5000

    with pytest.raises(oodit.InputError, match="damaged"):
        oodit.load(rewritten(tmp_path / "m", edit))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("method", ["split", "cross"])
def test_the_false_alarm_rate_holds(method):
    def draw(rows, seed):
        return np.random.default_rng(seed).standard_t(3, (rows, 12)).round(1)

    views = ["raw:local-knn(exact=false)", "quantiles:knn(k=1,exact=false)"]
    rates = [
        oodit.Detector(views, random_state=trial, calibration_method=method)
        .fit(draw(5500, trial))
        .is_outlier(draw(3000, 100 + trial))
        .mean()
        for trial in range(6)
    ]
    assert 0.038 < np.mean(rates) < 0.06
