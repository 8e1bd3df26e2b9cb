"""A job's result does not depend on how an engine shares out its work."""

from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from samples import birds, photo_folder, rides, tiny_image_model
from sensors import cut, fleet
from sklearn.linear_model import LogisticRegression

import oodit
from oodit.core import Engine
from oodit.core.engine import Job

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


class LastShardFirst(Engine):
    """Its workers get copies, as those in other processes do."""

    def __init__(self):
        self.shards = []

    def map(self, work, sources):
        job = Job(work, sources, 3)
        shipped, shards = cloudpickle.loads(cloudpickle.dumps(job)), list(job.shards())
        self.shards += shards
        done = [[(shard.place, result) for result in shipped.run(shard)] for shard in shards[::-1]]
        return (each for results in done[::-1] for each in results)


@pytest.fixture(autouse=True)
def _small_chunks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("oodit.core.records._CHUNK_ROWS", 150)
    monkeypatch.setattr("oodit.sources.arrow_files._PARTITION_ROWS", 150)


def in_time():
    train, later = cut(fleet(1200, "ab"), 1000)
    later.loc[690:720, "flow"] += 30
    return oodit.Detector(time="time", series="machine").fit(train), later, "machine"


def independent():
    later = rides(1400, seed=1).assign(shop=np.arange(1400) % 3)
    later.loc[later.shop == 1, "tip"] += 9
    return oodit.Detector(ignore=["shop"]).fit(rides(200).assign(shop=0)), later, "shop"


@pytest.mark.parametrize("case", [in_time, independent])
def test_shards_give_the_results_of_one_pass(case):
    detector, later, by = case()
    files = ["a.csv", "b.parquet"]
    later[:700].to_csv(files[0], index=False)
    later[700:].to_parquet(files[1], index=False, row_group_size=150)

    def results(name):
        counts = detector.inspect_to(f"{name}/", *files)
        assert Path(name, "_SUCCESS").exists()
        table, scores = detector.inspect_batches(*files).whole(), detector.outlier_score(later)
        return table, pd.read_parquet(name), counts, scores, detector.check(*files, by=by).to_dict()

    alone = results("alone")
    detector.set_params(engine=(engine := LastShardFirst()))
    shared = results("shared")
    assert len(engine.shards) > 12
    assert alone[2]["unknown"] > 20
    assert shared[2] == alone[2]
    pd.testing.assert_frame_equal(shared[0], alone[0])
    pd.testing.assert_frame_equal(shared[1], alone[1])
    np.testing.assert_array_equal(shared[3], alone[3])
    assert shared[4] == alone[4]
    assert (len(list(Path("shared").iterdir())) > 5) == (case is independent)


def test_labels_beside_the_data_stay_with_their_rows(bird_detector):
    new = birds(700, seed=1)
    new.drop(columns="species").to_parquet("new.parquet", row_group_size=150)
    bird_detector.save("m")
    alone, shared = (
        oodit.load("m", engine=engine).check("new.parquet", label=new.species).to_dict()
        for engine in ("local", LastShardFirst())
    )
    assert shared == alone
    assert alone["accuracy"]["actual"] > 0.7


def test_a_feed_stays_in_this_process(bird_detector):
    bird_detector.save("m")
    detector = oodit.load("m", engine=(engine := LastShardFirst()))
    for feed in (detector.feed(), detector.feed(state="state")):
        assert len(feed.inspect(birds(5, seed=1))) == 5
    assert not engine.shards


def photos():
    photo_folder(Path("photos"), 100)
    tiny_image_model(Path("net"))
    return "photos", {"backbone": "net", "views": ["pretrained:knn"]}


def guarded():
    known = birds(400)[["bill_mm", "wing_mm", "species"]]
    network = LogisticRegression().fit(known.iloc[:, :2], known.species)
    return known, {"network": network, "label": "species"}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(photos, marks=pytest.mark.slow),
        guarded,
        lambda: (fleet(400, "ab"), {"time": "time", "series": "machine"}),
    ],
)
def test_a_fit_writes_the_same_model(case):
    data, options = case()
    oodit.Detector(**options).fit(data).save("alone")
    oodit.Detector(**options, engine=(engine := LastShardFirst())).fit(data).save("shared")
    assert len(engine.shards) > 1
    assert Path("shared").read_bytes() == Path("alone").read_bytes()
    # Workers open the photos themselves.
    assert isinstance(engine.shards[0].content, range) == (case is photos)


def test_a_scan_finds_the_same():
    photo_folder(Path("photos"), 100)
    engine = LastShardFirst()
    alone, shared = (oodit.scan("photos", views=["pca:knn"], engine=e) for e in ("local", engine))
    assert len(engine.shards) > 1
    pd.testing.assert_frame_equal(shared.rows, alone.rows)
