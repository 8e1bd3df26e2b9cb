import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs
from scipy.spatial.distance import cdist

from oodit import Detector
from oodit.numerics.geometry.neighbours import Neighbours


@given(
    st.integers(1, 1200),
    st.integers(1, 9),
    st.sampled_from(["l1", "l2"]),
    st.sampled_from([0, 1e4]),
)
def test_neighbours_are_exact_even_between_distant_clusters(rows, width, norm, gap):
    random = np.random.default_rng(rows)
    points = (
        random.normal(size=(rows + 70, width)) + gap * random.integers(2, size=(rows + 70, 1))
    ).astype("f")
    exact = cdist(points[:70], points[70:], "minkowski", p=int(norm[1]))
    search = Neighbours(points[70:], norm)
    for distances, indices in (
        search.nearest(points[:70], 4),
        search._nearest_with_torch(points[:70], min(4, rows)),
    ):
        np.testing.assert_allclose(distances, np.sort(exact)[:, :4], rtol=1e-5, atol=1e-7 * gap)
        np.testing.assert_allclose(
            np.take_along_axis(exact, indices, 1), distances, rtol=1e-5, atol=1e-7 * gap
        )


def test_views_share_one_search(monkeypatch):
    detector = Detector(["pca:forest-entropy(n_trees=5)", "pca:knn(k=2)", "pca:knn(k=7)"])
    detector.fit(*blobs(300))
    searches, search = [], Neighbours.nearest
    monkeypatch.setattr(Neighbours, "nearest", lambda *given: searches.append(1) or search(*given))
    detector.outlier_score(blobs(80, seed=1)[0])
    assert len(searches) == 1
