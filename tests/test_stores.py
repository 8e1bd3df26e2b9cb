"""Data, models and outputs in a real S3 server."""

import itertools
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from data_servers import PASSWORD, Relay, s3_client, s3_environment
from samples import birds, blobs, photo_folder

import oodit
from oodit import files, stores
from oodit.core import runtime
from oodit.report.outputs import write_tables
from oodit.sources.dispatch import open_source

pytestmark = pytest.mark.slow


class Bucket:
    """A test's folder, through a client that is not oodit's."""

    def __init__(self, url, port):
        self.url, self.root, self.client = url, url.removeprefix("s3://"), s3_client(port)

    def put(self, name, content=None):
        with self.client.open_output_stream(f"{self.root}/{name}", compression=None) as stream:
            stream.write(Path(name).read_bytes() if content is None else content)
        return f"{self.url}/{name}"

    def put_folder(self, name):
        paths = [path.as_posix() for path in Path(name).rglob("*") if path.is_file()]
        runtime.in_threads(self.put, paths, 8)
        return f"{self.url}/{name}"

    def get(self, name):
        return self.client.open_input_file(f"{self.root}/{name}").read()

    def names(self):
        found = self.client.get_file_info(pyarrow.fs.FileSelector(self.root, True, True))
        return sorted(each.path.removeprefix(f"{self.root}/") for each in found if each.is_file)


@pytest.fixture
def bucket(s3, s3_port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bucket(s3, s3_port)


@pytest.fixture
def relay(bucket, s3_port, monkeypatch):
    """oodit reaches the server through it."""
    relay = Relay(s3_port)
    for name, value in s3_environment(relay.port).items():
        monkeypatch.setenv(name, value)
    yield relay
    relay.close()


def assert_alike(detector, remote, local):
    found, expected = detector.inspect(remote), detector.inspect(local)
    assert set(found.pop("source")) == {remote}
    assert len(found) > 0
    pd.testing.assert_frame_equal(found, expected.drop(columns="source"))


def test_every_format_gives_the_results_of_a_local_file(bucket, bird_detector):
    new = birds(60, seed=1)
    for name in ("a b+c%20é.csv", "a.csv.gz", "a.csv.zip"):
        new.to_csv(name, index=False)
    new.to_json("a.jsonl", orient="records", lines=True)
    new.to_excel("a.xlsx", index=False)
    new.to_parquet("a.parquet")
    new.to_feather("a.arrow")
    for path in list(Path().iterdir()):
        assert_alike(bird_detector, bucket.put(path.name), path)
    X, y = blobs(90)
    np.savez("b.npz", x=X, y=y)
    np.save("b.npy", X + 1)
    np.save("y.npy", y)
    detector = oodit.Detector(["raw:knn"]).fit(bucket.put("b.npz"))
    assert_alike(detector, bucket.put("b.npy"), "b.npy")
    assert "actual" in detector.check("b.npy", label=bucket.put("y.npy")).to_dict()["accuracy"]


def test_hive_partitions_become_columns(bucket, bird_detector):
    birds(90, seed=1).to_parquet("parts", partition_cols=["island", "site"])
    Path("parts/_SUCCESS").touch()
    url = bucket.put_folder("parts")
    assert_alike(bird_detector, url, "parts")
    assert {chunk.items["site"][0] for chunk in open_source(f"{url}/").chunks()} == {
        "007",
        "012",
        "105",
    }


def test_a_delta_table_is_read_at_its_current_version(bucket):
    Path("delta/_delta_log").mkdir(parents=True)
    for number in range(3):
        pd.DataFrame({"n": [number]}).to_parquet(f"delta/{number}.parquet")
    schema = json.dumps({"fields": [{"name": "n", "type": "long"}]})
    added = [{"add": {"path": f"{n}.parquet", "partitionValues": {}}} for n in range(3)]
    commits = [
        [{"protocol": {"minReaderVersion": 1}}, {"metaData": {"schemaString": schema}}, *added[:2]],
        [{"remove": {"path": "0.parquet"}}, added[2]],
    ]
    for version, actions in enumerate(commits):
        Path(f"delta/_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))
    source = open_source(bucket.put_folder("delta"))
    assert [chunk.items["n"][0] for chunk in source.chunks()] == [1, 2]
    with pytest.raises(oodit.InputError, match=f"Delta table {bucket.url}/delta"):
        open_source(bucket.url)


def test_photos_their_maps_and_a_table_of_their_paths(bucket, cli):
    photo_folder(Path("known"), 40)
    photo_folder(Path("new"), 6, first_seed=100)
    Path("new/warm/broken.jpg").touch()
    Path("new/.hidden.jpg").touch()
    assert cli("fit", bucket.put_folder("known"), "--view pca:residual -o m").code == 0
    detector, url = oodit.load("m"), bucket.put_folder("new")
    assert detector.info()["classes"] == ["cold", "warm"]
    assert_alike(detector, url, "new")
    ids = detector.inspect("new").id
    cells = [f"{url}/{ids[0]}", *(f"new/{id_}" for id_ in ids[1:]), "new/none.jpg"]
    table = bucket.put("t.csv", pd.DataFrame({"photo": cells}).to_csv(index=False).encode())
    expected = [*detector.outlier_score("new"), np.nan]
    np.testing.assert_allclose(detector.outlier_score(table), expected)
    cli("score m", url, "--maps", url).refused("would mix")
    assert cli("score m", url, "--maps", f"{bucket.url}/maps").code == 0
    assert sum(name.startswith("maps/") for name in bucket.names()) == 6


def test_a_listing_of_several_pages(bucket):
    names = [f"many/{number:04}.png" for number in range(1030)]
    runtime.in_threads(lambda name: bucket.put(name, b""), names, 8)
    assert open_source(f"{bucket.url}/many").length == 1030


def test_models_results_and_reports(bucket, cli):
    birds(300).to_csv("known.csv", index=False)
    birds(80, seed=1).assign(mass_g=9000).to_parquet("new.parquet")
    url, new = bucket.url, bucket.put("new.parquet")
    assert f"Wrote {url}/m (" in cli(f"fit known.csv -o {url}/m").out
    more = f"--report {url}/out.html --groups {url}/groups"
    assert f"Wrote {url}/out.html" in cli(f"score {url}/m {new} -o {url}/out.csv {more}").err
    assert cli(f"score {url}/m {new} -o {url}/parts/").code == 0
    assert bucket.names() == [
        *("groups/group-1.jsonl", "m", "new.parquet", "out.csv", "out.html"),
        *("parts/_SUCCESS", "parts/part-000000.parquet"),
    ]
    assert bucket.get("out.csv").decode() == cli(f"score {url}/m {new}").out
    parts = pyarrow.parquet.read_table(f"{bucket.root}/parts", filesystem=bucket.client)
    np.testing.assert_array_equal(parts["score"], oodit.load(f"{url}/m").outlier_score(new))
    assert {path.name for path in Path().iterdir()} == {"known.csv", "new.parquet"}

    cli(f"score {url}/m {new} -o {new}").refused("also an input")
    cli(f"score {url}/m {new} -o {url}/parts/").refused("exists already")
    cli(f"score {url}/m {url}/none.csv").refused(f"no file or folder '{url}/none.csv'")
    cli(f"score {url}/none {new}").refused(f"no model file {url}/none")
    cli(f"score {url}/m {new} -o s3://no-bucket/out.csv").refused("there is no s3://no-bucket")


def test_wrong_credentials_are_named_and_not_shown(bucket, cli, monkeypatch):
    url = bucket.put("a.csv", b"a\n1\n")
    outcome = cli("fit", url.replace("//", f"//ann:x/{PASSWORD}@"), "-o m")
    outcome.refused("in the environment")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"not-{PASSWORD}")
    (denied := cli("fit", url, "-o m")).refused(f"Cannot read {url}", "ACCESS_DENIED")
    assert PASSWORD not in outcome.err + denied.err


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_a_dropped_connection_is_retried(name, bucket, relay):
    frame = pd.DataFrame({"n": np.random.default_rng(0).integers(10**12, size=150_000)})
    frame.to_csv(name, index=False) if name == "a.csv" else frame.to_parquet(name)
    url, left = bucket.put(name), [1, 1]
    relay.drops = lambda up, down: down > 400_000 and bool(left) and left.pop()
    found = np.concatenate([chunk.items["n"] for chunk in open_source(url).chunks()])
    np.testing.assert_array_equal(found.astype(np.int64), frame.n)
    assert not left


def test_an_upload_that_is_dropped_is_retried(bucket, relay):
    content, left = random.Random(0).randbytes(2_000_000), [1, 1]
    relay.drops = lambda up, down: up > 400_000 and bool(left) and left.pop()
    with files.replacing(Path(bucket.url, "out.bin")) as temporary:
        temporary.write_bytes(content)
    assert not left
    assert bucket.get("out.bin") == content
    assert bucket.names() == ["out.bin"]


def test_a_failed_job_leaves_nothing_that_looks_whole(bucket, bird_detector, monkeypatch):
    table, url = bird_detector.inspect(birds(9, seed=1)), bucket.url
    bucket.put("out.csv", b"earlier")
    monkeypatch.setattr("oodit.report.outputs._TABLES_IN_A_PART", 1)

    def failing():
        yield from [table] * 3
        raise KeyboardInterrupt

    def half_copied(file, stream, size):
        stream.write(file.read(100))
        raise KeyboardInterrupt

    def moving(old, new, move=stores.move, count=itertools.count()):  # noqa: B008
        if next(count) == 2:
            raise KeyboardInterrupt
        move(old, new)

    for output, tables, fault in [
        ("out.csv", failing(), None),
        ("parts/", failing(), None),
        ("out.csv", [table], ("shutil.copyfileobj", half_copied)),
        ("parts/", [table] * 4, ("oodit.stores.move", moving)),
    ]:
        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            fault and patched.setattr(*fault)
            write_tables(tables, f"{url}/{output}", {})
        assert bucket.names() == ["out.csv"]
        assert bucket.get("out.csv") == b"earlier"


def test_a_watch_follows_a_folder_through_an_outage(bucket, relay, cli, bird_detector):
    bird_detector.save("m")
    rows, line = birds(90, seed=5), f"watch m {bucket.url}/in --state s -o out.csv --once"
    assert cli(line).code == 0  # nothing has come yet
    bucket.put("in/day-2.parquet", rows[30:60].to_parquet(index=False))
    bucket.put("in/day-1.csv", rows[:30].to_csv(index=False).encode())
    bucket.put("in/_temporary/part.csv", b"half")
    assert cli(line).code == 0
    bucket.put("in/later/day-3.jsonl", rows[60:].to_json(orient="records", lines=True).encode())
    relay.drops = lambda up, down: True
    assert cli(line).code != 0
    relay.drops = lambda up, down: False
    assert cli(line).code == cli(line).code == 0
    table = pd.read_csv("out.csv")
    np.testing.assert_allclose(table.score, bird_detector.outlier_score(rows), rtol=1e-6)
    assert table.source[0] == f"{bucket.url}/in/day-1.csv"
    for wrong in (f"--state {bucket.url}/s", f"--state s -o {bucket.url}/out.csv"):
        assert "s3://" in cli(f"watch m {bucket.url}/in --once {wrong}").err
    assert not Path("s3:").exists()


@pytest.mark.filterwarnings("ignore:.*most of the training inputs")
def test_a_watch_follows_a_folder_of_photos(bucket, cli):
    folder = photo_folder(Path("photos"), 40)
    (detector := oodit.Detector(["raw:knn"]).fit(folder)).save("m")
    table = cli(f"watch m {bucket.put_folder('photos')} --state s --once").table
    expected = detector.inspect(folder).set_index("id").score
    assert sorted(table.id) == sorted(expected.index)
    np.testing.assert_allclose(table.score, expected[table.id], rtol=1e-5, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*most of the training inputs")
def test_a_watch_finds_the_photos_that_a_table_names(bucket, cli):
    folder = photo_folder(Path("photos"), 40)
    names = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*.*"))]
    weights = np.random.default_rng(0).normal(size=len(names))
    pd.DataFrame({"photo": names, "weight": weights}).to_csv(folder / "t.csv", index=False)
    detector = oodit.Detector(["raw(column=photo):knn"], types={"photo": "image"})
    detector.fit(folder / "t.csv").save("m")
    table = cli(f"watch m {bucket.put_folder('photos')} --state s --once").table
    np.testing.assert_allclose(table.score, detector.outlier_score(folder / "t.csv"), atol=1e-5)
