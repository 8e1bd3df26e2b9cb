"""A job's result does not depend on how an engine shares out its work."""

import numpy as np
import pandas as pd
import pytest
from samples import rides
from sensors import cut, fleet

import oodit
from oodit.core import Engine
from oodit.core.engine import shards
from oodit.jobs.check.check import Check


class LastShardFirst(Engine):
    def map(self, work, sources):
        pieces = [piece for shard in shards(sources, 5)[::-1] for piece in shard.run(work)]
        return ((key[0], result) for key, result in sorted(pieces, key=lambda piece: piece[0]))


def in_time():
    train, later = cut(fleet(1200, "ab"), 1000)
    later.loc[690:720, "flow"] += 30
    return oodit.Detector(time="time", series="machine").fit(train), later, "machine"


def independent():
    later = rides(1400, seed=1).assign(shop=np.arange(1400) % 3)
    later.loc[later.shop == 1, "tip"] += 9
    return oodit.Detector(ignore=["shop"]).fit(rides(200).assign(shop=0)), later, "shop"


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("case", [in_time, independent])
def test_shards_give_the_results_of_one_pass(case, tmp_path, monkeypatch):
    detector, later, by = case()
    monkeypatch.setattr("oodit.core.records._CHUNK_ROWS", 150)
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    later[:700].to_csv(files[0], index=False)
    later[700:].to_csv(files[1], index=False)

    stream = detector.inspect_batches(*files)
    stream.engine = LastShardFirst()
    expected = detector.inspect_batches(*files).whole()
    assert (expected.verdict == "unknown").sum() > 20
    pd.testing.assert_frame_equal(stream.whole(), expected)

    check = Check(stream.model, 0.05, by=by)
    shared, alone = (check.run(stream.given, engine)[0] for engine in (LastShardFirst(), Engine()))
    for found in (shared, alone):
        assert found["n"] == len(later)
    assert [(g["name"], g["n_unknown"], g["passed"]) for g in shared["groups"]] == [
        (g["name"], g["n_unknown"], g["passed"]) for g in alone["groups"]
    ]
    assert [f["text"] for f in shared["findings"]] == [f["text"] for f in alone["findings"]]
