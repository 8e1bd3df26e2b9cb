import pytest
from samples import blobs
from spies import calls_to

from oodit import Detector, Forest, InputError, OoditWarning

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        ("knn", "REPRESENTATION:SCORER"),
        ("pcaa:knn", "Did you mean 'pca'"),
        ("pca:knn(kk=2)", "no option 'kk'"),
        ("pca:knn(k=0)", "k must be a whole number"),
        ("pca:knn(k=1.5)", "k must be a whole number"),
        ("pca:knn(k=1,k=2)", "twice"),
        ("pca:knn(metric=l7)", "euclidean or manhattan"),
        ("pca:knn(k=__import__('os'))", "Cannot read"),
        ("raw:reconstruction", "needs reconstruction"),
        ("pca:energy", "needs logits"),
        ("classifier:knn", "needs labels"),
        ("autoencoder(architecture=cnn):knn", "needs images"),
        ("pretrained:knn", "images or text"),
    ],
)
def test_an_impossible_view_is_refused_before_any_training(view, cause, monkeypatch):
    fits = calls_to(monkeypatch, "pca", "fit")
    with pytest.raises(InputError, match=cause):
        Detector(["pca:knn", view]).fit(X)
    assert fits == []


def test_a_flag_sets_an_option_unless_the_spec_does():
    views = ["pca:knn( k = 2 )", "pca(latent-dim=1):knn", "raw:kde"]
    with pytest.warns(OoditWarning, match="option epochs"):
        names = Detector(views, latent_dim=3, epochs=2).fit(X).info()["views"]
    assert names == ["pca(latent_dim=3):knn(k=2)", "pca(latent_dim=1):knn", "raw:kde"]


def test_views_share_a_representation_and_a_forest(monkeypatch):
    fits, encodings = (calls_to(monkeypatch, "pca", method) for method in ("fit", "encode"))
    walks, walk = [], Forest.uncertainty
    monkeypatch.setattr(Forest, "uncertainty", lambda *given: walks.append(1) or walk(*given))
    scorers = ["forest-entropy(n_trees=5)", "forest-variance(n_trees=5)", "knn(k=2)", "knn(k=7)"]
    detector = Detector([f"pca:{scorer}" for scorer in scorers]).fit(X, y)
    assert len(fits) == 1
    encodings.clear()
    walks.clear()
    detector.outlier_score(NEW)
    assert len(encodings) == len(walks) == 1
