import numpy as np
import pandas as pd
import pytest
from model_files import stored
from samples import birds, blobs, sentences
from scipy.spatial.distance import cdist

import oodit
from oodit import Detector, InputError


@pytest.mark.parametrize("method", ["cross", "split"])
def test_nearest_is_the_id_of_the_nearest_training_input(method):
    X = blobs(200)[0]
    X[3] = np.nan
    with pytest.warns(oodit.OoditWarning, match="unreadable"):
        detector = Detector(["raw:knn"], calibration_method=method).fit(X)
    new, kept = blobs(30, seed=1)[0], stored(detector, "known-inputs")["ids"]
    assert len(kept) == {"cross": 199, "split": 159}[method]
    assert list(detector.inspect(new).nearest) == list(kept[cdist(new, X[kept]).argmin(axis=1)])
    assert detector.inspect(X[3:4]).nearest[0] is None


@pytest.mark.slow
def test_nearest_gives_names_unless_the_model_keeps_no_examples(cli):
    table = birds(100).assign(ring=[f"R{number}" for number in range(100)])
    table.to_csv("known.csv", index=False)
    table[7:9].to_csv("new.csv", index=False)
    assert "the id of 100 training inputs" in cli("fit known.csv --id ring -o m").out
    cli("score m new.csv -o out.parquet")
    assert list(pd.read_parquet("out.parquet").nearest) == ["R7", "R8"]
    cli("fit known.csv --id ring --no-examples -o m")
    assert cli("score m new.csv").table.nearest.isna().all()


def test_a_texts_reason_quotes_its_nearest_known_text():
    texts = sentences(80)[0]
    row = Detector(["raw:knn"]).fit(texts).inspect(["will it snow tomorrow"]).iloc[0]
    assert row.reason.endswith(f'nearest known: "{texts[row.nearest]}"')
    assert "rain" in row.reason
    bare = Detector(["raw:knn"], examples=False).fit(texts).inspect(["will it snow tomorrow"])
    assert (bare.nearest[0], "rain" in bare.reason[0]) == (row.nearest, False)


def test_the_verdict_follows_the_class_probabilities_and_the_ratio(cli):
    X, y = blobs(600, 2)
    detector = Detector(alpha=0.01).fit(
        X / 4 + np.random.default_rng(1).normal(size=X.shape), y + 5
    )
    new = np.vstack([X[:100] / 4, [np.nan, 0]])
    shares = detector.class_probabilities(new)
    assert list(shares) == [5, 6, 7]
    assert shares.iloc[100].isna().all()
    second, first = np.sort(shares[:100]).T[-2:]
    for ratio in (0.1, 0.9):
        table = detector.set_params(ambiguous_ratio=ratio).inspect(new)[:100]
        assert list(table.prediction) == list(shares[:100].idxmax(axis=1))
        expected = (second >= ratio * first) & (table.verdict != "unknown")
        assert list(table.verdict == "ambiguous") == list(expected)
    detector.save("m")
    np.save("new.npy", new)
    strict, loose = (cli(f"score m new.npy {flag}").table for flag in ("", "--ambiguous-ratio 0.1"))
    assert (
        sum(table.verdict == "ambiguous")
        == sum(strict.verdict == "ambiguous")
        < sum(loose.verdict == "ambiguous")
    )
    cli("score m new.npy --ambiguous-ratio 2").refused("ambiguous_ratio")
    with pytest.raises(InputError, match="without labels"):
        Detector().fit(X).class_probabilities(X)
