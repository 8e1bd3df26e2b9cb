import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, digits
from scipy.stats import entropy
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import oodit
from oodit.numerics.forest.binning import bin_features
from oodit.numerics.forest.growing import grow_tree


def tree_probabilities(trees, X):
    """Each tree walked in plain Python."""
    starts = np.append(0, np.cumsum(trees.leaf_size))
    members = np.zeros((len(trees.roots), len(X), trees.classes))
    for member, root in zip(members, trees.roots, strict=True):
        for shares, row in zip(member, X.astype(np.float32), strict=True):
            node = root
            while trees.child[node] >= 0:
                node = trees.child[node] + (row[trees.feature[node]] > trees.threshold[node])
            leaf = ~trees.child[node] - trees.classes
            if leaf < 0:
                shares[leaf] = 1
            else:
                entries = slice(starts[leaf], starts[leaf + 1])
                shares[trees.leaf_class[entries]] = trees.leaf_weight[entries]
    return members / members.sum(axis=2, keepdims=True)


@given(
    st.integers(1, 60), st.integers(1, 5), st.integers(1, 6), st.integers(1, 5), st.integers(0, 99)
)
def test_one_pass_equals_a_walk_of_each_tree(rows, width, classes, leaf, seed):
    random = np.random.default_rng(seed)
    X, new = random.normal(size=(rows, width)).round(1), random.normal(size=(9, width))
    forest = oodit.Forest(5, 1, seed, leaf).fit(X, random.integers(classes, size=rows))
    forest.trees_.after_load()
    # On a threshold, and at either zero, is where comparing bits could differ from floats.
    new[0], new[1], new[2] = random.choice(forest.trees_.threshold), 0.0, -0.0
    found, expected = (
        forest.uncertainty(new),
        oodit.decompose(tree_probabilities(forest.trees_, new)),
    )
    for name, values in vars(expected).items():
        np.testing.assert_allclose(getattr(found, name), values, atol=1e-12)


@pytest.mark.parametrize("rows", [15, 120, 2000])  # insertion sort, counting sort, histogram
def test_the_root_split_is_the_gini_split_of_scikit_learn(rows):
    random = np.random.default_rng(rows)
    X = random.integers(200, size=(rows, 1)).astype(np.float32)
    y, weights = (
        (X[:, 0] // 70 + (random.random(rows) < 0.3)).astype(int) % 3,
        random.integers(1, 4, rows),
    )
    samples = np.arange(rows) << 32 | y << 8 | weights
    threshold = grow_tree(samples, X, bin_features(X, 1), 3, 1, 0)[1][0]
    assert threshold == DecisionTreeClassifier(max_depth=1).fit(X, y, weights).tree_.threshold[0]


def test_accuracy_and_detection_match_scikit_learn():
    data = digits()
    X, sides = (
        np.vstack([data.known, data.unknown]),
        np.repeat([0, 1], [len(data.known), len(data.unknown)]),
    )
    ours = oodit.Forest().fit(data.train, data.labels)
    theirs = RandomForestClassifier(200, random_state=0).fit(data.train, data.labels)
    accuracy = np.mean(ours.predict(data.known) == data.known_labels)
    assert accuracy == pytest.approx(theirs.score(data.known, data.known_labels), abs=0.01)
    expected = roc_auc_score(sides, entropy(theirs.predict_proba(X), axis=1))
    assert roc_auc_score(sides, ours.uncertainty(X).epistemic) == pytest.approx(expected, abs=0.005)


def test_results_follow_the_seed_and_not_the_threads():
    X, y = blobs(3000)
    one, three, other = (
        oodit.Forest(9, t, s, 3).fit(X, y).uncertainty(3 * X) for t, s in [(1, 0), (3, 0), (1, 1)]
    )
    np.testing.assert_array_equal(one.epistemic, three.epistemic)
    assert not np.array_equal(one.epistemic, other.epistemic)


def test_fully_grown_leaves_are_pure_even_where_rows_share_every_bin():
    random = np.random.default_rng(0)
    X, y = random.permutation(5000)[:, None], random.integers(2, size=5000)
    assert oodit.Forest(5).fit(X, y).uncertainty(X).aleatoric.max() == 0


def test_names_come_back_and_bad_input_is_refused():
    X, y = blobs(60)
    names = np.array(["cat", "dog", "eel"])[y]
    forest = oodit.Forest(20).fit(X, names)
    assert np.mean(forest.predict(X) == names) > 0.95
    for call, cause in [
        (lambda: forest.predict(X[:, :2]), "6 features, not 2"),
        (lambda: forest.predict(X * np.nan), "NaN"),
        (lambda: oodit.Forest().fit(X, y[:5]), "60 rows"),
        (lambda: oodit.Forest(0).fit(X, y), "n_trees"),
        (lambda: oodit.Forest().predict(X), "not fitted"),
    ]:
        with pytest.raises(oodit.InputError, match=cause):
            call()
