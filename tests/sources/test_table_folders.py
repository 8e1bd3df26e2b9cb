"""A folder gives the rows of its table, once, and a fit only those of its training split."""

import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oodit import Detector, InputError


def rows(start, stop):
    return pd.DataFrame({"n": range(start, stop), "x": np.sin(np.arange(start, stop))})


DETECTOR = Detector(["raw:knn"], id="n").fit(rows(0, 60))
FIELDS = [{"name": name, "type": "double"} for name in ("n", "x")]
pytestmark = pytest.mark.filterwarnings("ignore:.*(training inputs|Learning only|no label)")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, frame):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path)


def ids(folder):
    return list(DETECTOR.inspect(folder).id)


def start(fields=FIELDS, features=(), **settings):
    schema = json.dumps({"type": "struct", "fields": fields})
    return [
        {"protocol": {"minReaderVersion": 3, "readerFeatures": list(features)}},
        {"metaData": {"schemaString": schema, "configuration": settings}},
    ]


def add(path, **more):
    return {"add": {"path": path, "partitionValues": {}} | more}


def remove(path):
    return {"remove": {"path": path}}


def log(version, *actions, ending="json"):
    Path("t/_delta_log").mkdir(parents=True, exist_ok=True)
    Path(f"t/_delta_log/{version:020}.{ending}").write_text("\n".join(map(json.dumps, actions)))


def checkpoint(name, *actions):
    text, pairs = pa.string(), pa.map_(pa.string(), pa.string())
    schema = {
        "add": pa.struct({"path": text, "partitionValues": pairs}),
        "remove": pa.struct({"path": text}),
        "metaData": pa.struct({"schemaString": text, "configuration": pairs}),
        "protocol": pa.struct({"readerFeatures": pa.list_(text)}),
    }
    Path("t/_delta_log", name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(actions, pa.schema(schema)), f"t/_delta_log/{name}")


@pytest.fixture
def _files():
    for number, name in enumerate(["a", "b c", "d", "never committed"]):
        save(f"t/{name}.parquet", rows(2 * number, 2 * number + 2))


@pytest.mark.usefixtures("_files")
def test_a_delta_table_gives_its_current_rows():
    log(0, *start(features=["deletionVectors"]), add("a.parquet"), add("d.parquet"))
    log(1, add("b%20c.parquet"), remove("a.parquet"), add("d.parquet"), remove("d.parquet"))
    assert ids("t") == [2, 3, 4, 5]


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("form", ["classic", "in parts", "with a sidecar"])
def test_a_delta_log_may_start_at_a_checkpoint(form):
    files = [add("a.parquet"), add("b%20c.parquet"), remove("d.parquet")]
    if form == "classic":
        checkpoint(f"{10:020}.checkpoint.parquet", *start(), *files)
    elif form == "in parts":
        checkpoint(f"{10:020}.checkpoint.{1:010}.{2:010}.parquet", *start())
        checkpoint(f"{10:020}.checkpoint.{2:010}.{2:010}.parquet", *files)
    else:
        checkpoint("_sidecars/s.parquet", *files)
        log(10, *start(), {"sidecar": {"path": "s.parquet"}}, ending="checkpoint.80a0-83e8.json")
    log(11, remove("a.parquet"), add("d.parquet"))
    checkpoint(f"{11:020}.checkpoint.{1:010}.{2:010}.parquet", *start())  # never finished
    assert ids("t") == [2, 3, 4, 5]


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    ("version", "actions", "cause"),
    [
        (1, [add("a.parquet", deletionVector={"cardinality": 1})], "deletion vectors.*read_delta"),
        (1, start(**{"delta.columnMapping.mode": "name"}), "column mapping"),
        (1, start(features=["catalogManaged"]), "catalogManaged"),
        (1, [add("s3://bucket/e.parquet")], "outside its folder"),
        (2, [], "lacks version 1"),
    ],
)
def test_a_delta_table_that_would_be_misread_is_refused(version, actions, cause):
    log(0, *start(), add("a.parquet"))
    log(version, *actions)
    with pytest.raises(InputError, match=cause):
        ids("t")


def test_a_delta_tables_log_gives_its_partitions_and_its_later_columns():
    inner = {"type": "struct", "fields": [{"name": "u", "type": "double"}]}
    fields = [*FIELDS, {"name": "city", "type": "string"}, {"name": "s", "type": inner}]
    save("t/city=Oslo/old.parquet", rows(90, 95))
    save("t/city=Oslo/a.parquet", rows(0, 30))
    save("t/7f/b.parquet", rows(30, 60).assign(s=[{"u": n % 7 / 2} for n in range(30)]))
    oslo = add("city=Oslo/a.parquet", partitionValues={"city": "Oslo"})
    log(0, *start(fields), oslo, add("7f/b.parquet", partitionValues={"city": "Rome"}))
    whole = rows(0, 60).assign(city=["Oslo"] * 30 + ["Rome"] * 30)
    whole["s.u"] = [None] * 30 + [n % 7 / 2 for n in range(30)]
    detector = Detector(["raw:knn"], id="n").fit(whole)
    scores = detector.inspect("t").set_index("id").score.sort_index()
    np.testing.assert_allclose(scores, detector.outlier_score(whole))
    assert list(detector.inspect("t/city=Oslo").id) == list(range(30))


@pytest.mark.parametrize(
    ("marker", "given", "form"),
    [
        ("metadata/v1.metadata.json", "t", "Iceberg"),
        ("metadata/v1.metadata.json", "t/data", "Iceberg"),
        (".hoodie/hoodie.properties", "t", "Hudi"),
        ("_delta_log/0.json", ".", "Delta"),
    ],
)
def test_files_that_only_a_log_could_choose_from_are_refused(marker, given, form):
    save("t/data/a.parquet", rows(0, 5))
    Path("t", marker).parent.mkdir()
    Path("t", marker).touch()
    with pytest.raises(InputError, match=f"the {form} table"):
        ids(given)


@pytest.mark.filterwarnings("error:.*passing over")
def test_a_saved_hub_dataset_is_read_without_its_caches_and_earlier_saves():
    datasets.Dataset.from_pandas(rows(50, 60)).save_to_disk("t", num_shards=2)
    datasets.Dataset.from_pandas(rows(0, 6)).save_to_disk("t")
    datasets.load_from_disk("t").map(lambda row: {"x": 0.0}).filter(lambda row: row["n"] > 2)
    assert len(list(Path("t").glob("cache-*.arrow"))) == 2
    assert ids("t") == list(range(6))
    Path("t/state.json").unlink()  # as in the library's own cache
    for earlier in Path("t").glob("*-of-00002.arrow"):
        earlier.unlink()
    assert ids("t") == list(range(6))


def fitted_on(*names):
    """Each file has its own number of rows: 20, 40, 80."""
    for place, name in enumerate(names):
        save(f"t/{name}.parquet", rows(20 * 2**place, 40 * 2**place))
    return Detector(["raw:knn"], id="n").fit("t").info()["n_training"]


@pytest.mark.parametrize(
    "names",
    [
        "default/train/0000 default/test/0000",
        "train dev unsupervised",
        "iris-train iris-test",
        "data/train-00000-of-00001 data/validation-00000-of-00001",
        "Training2017/a Testing2017/a",
        "blood_test_train blood_test_test",
        "split=train/0 split=holdout/0",
    ],
)
def test_a_fit_learns_only_from_the_training_split(names):
    assert fitted_on(*names.split()) == 20


@pytest.mark.parametrize(
    "names", ["test-0 test-1", "train_delays bus_delays", "env=dev/0 env=prod/0", "latest device"]
)
def test_names_that_are_no_splits(names):
    assert fitted_on(*names.split()) == 60


def test_splits_without_one_for_training_are_listed():
    with pytest.raises(InputError, match="the splits 'dev', 'test'"):
        fitted_on("data", "dev", "test")


@pytest.mark.parametrize("form", ["in memory", "parquet", "saved"])
def test_a_class_label_of_minus_one_is_no_label(form):
    frame = rows(0, 60).assign(kind=[0, 1, -1] * 20)
    data = datasets.Dataset.from_pandas(frame).cast_column("kind", datasets.ClassLabel(2))
    data.to_parquet("parquet.parquet")
    data.save_to_disk("saved")
    given = {"in memory": data, "parquet": "parquet.parquet", "saved": "saved"}[form]
    found = Detector(["raw:knn"], id="n", label="kind").fit(given)
    assert found.info()["classes"] == [0, 1, "(no label)"]


def test_a_figure_beside_a_table_does_not_make_it_a_folder_of_images():
    Path("t").mkdir()
    Path("t/histogram.png").touch()
    assert fitted_on("a", "b") == 60
