import pytest
from samples import blobs

from oodit import Detector, InputError, OoditWarning
from oodit.methods.representations.raw import Pca
from oodit.numerics.forest.model import Forest
from oodit.numerics.geometry.neighbours import Neighbours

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
    monkeypatch.setattr(Pca, "fit", lambda *_: pytest.fail("trained"))
    with pytest.raises(InputError, match=cause):
        Detector(["pca:knn", view]).fit(X)


def test_a_flag_sets_an_option_unless_the_spec_does():
    views = ["pca:knn( k = 2 )", "pca(latent-dim=1):knn", "raw:kde"]
    with pytest.warns(OoditWarning, match="option epochs"):
        names = Detector(views, latent_dim=3, epochs=2).fit(X).info()["views"]
    assert names == ["pca(latent_dim=3):knn(k=2)", "pca(latent_dim=1):knn", "raw:kde"]


def test_views_share_a_representation_a_forest_and_a_search(monkeypatch):
    calls = []
    for owner, name in [
        (Pca, "fit"),
        (Pca, "encode"),
        (Forest, "uncertainty"),
        (Neighbours, "nearest"),
    ]:
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, f=original, n=name: (calls.append(n), f(*a))[1])
    scorers = ["forest-entropy(n_trees=5)", "forest-variance(n_trees=5)", "knn(k=2)", "knn(k=7)"]
    detector = Detector([f"pca:{scorer}" for scorer in scorers]).fit(X, y)
    assert calls.count("fit") == 1
    calls.clear()
    detector.outlier_score(NEW)
    assert sorted(calls) == ["encode", "nearest", "uncertainty"]
