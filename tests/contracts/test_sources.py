"""What every source must do. The last one comes from another package."""

import json
import sqlite3
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import oodit
from oodit.core.engine import Job, Work
from oodit.parts import ReadPlan, Source
from oodit.sources.dispatch import open_source
from oodit.sources.files import TABLE_FORMATS

ROWS = 20_000


def numbered(rows=ROWS):
    return pd.DataFrame({"n": np.arange(rows), "half": np.arange(rows) / 2})


def written(name, write):
    def build():
        write(name)
        return name

    return build


def parts(name):
    for city in range(4):
        (folder := Path(name, f"city={city}")).mkdir(parents=True)
        numbered()[city * 5000 :][:5000].to_parquet(folder / "0.parquet")


def photos(name):
    Path(name).mkdir()
    for number in range(100):
        Image.new("L", (2, 2)).save(f"{name}/{number:03}.png")


def hub_dataset():
    import datasets

    return datasets.Dataset.from_pandas(numbered())


def loader():
    import torch

    return torch.utils.data.DataLoader(torch.tensor(numbered(300).to_numpy()), 50, shuffle=True)


SOURCES = {
    "array": lambda: numbered().to_numpy(),
    "frame": numbered,
    "records": lambda: numbered().to_dict("records"),
    "texts": lambda: [str(n) for n in range(5000)],
    "hub dataset": hub_dataset,
    "loader": loader,
    "iterator": lambda: iter(numbered().to_numpy()),
    ".sqlite": written("a.sqlite", lambda name: numbered().to_sql("t", sqlite3.connect(name))),
    ".npy": written("a.npy", lambda name: np.save(name, numbered().to_numpy())),
    ".csv": written("a.csv", lambda name: numbered().to_csv(name, index=False)),
    ".xlsx": written("a.xlsx", lambda name: numbered(300).to_excel(name, index=False)),
    ".parquet": written(
        "a.parquet", lambda n: numbered(250_000).to_parquet(n, row_group_size=60_000)
    ),
    ".arrow": written("a.arrow", lambda name: numbered().to_feather(name)),
    ".jsonl": written(
        "a.jsonl", lambda name: numbered().to_json(name, orient="records", lines=True)
    ),
    ".json": written("a.json", lambda name: numbered().to_json(name, orient="records")),
    "parts": written("parts", parts),
    "photos": written("photos", photos),
    "installed": lambda: "tones://5/450",
}


def marks(records):
    """Something that tells each record from the others."""
    items = records.items["n"] if isinstance(records.items, dict) else records.items
    return [str(item) for item in (items[:, 0] if getattr(items, "ndim", 1) > 1 else items)]


def read(source):
    chunks = list(source.chunks_with_ids())
    assert all(map(len, chunks)), "no chunk is empty"
    return [pair for chunk in chunks for pair in zip(chunk.ids, marks(chunk), strict=True)]


@pytest.fixture(params=SOURCES)
def source(request, site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(site)
    return open_source(SOURCES[request.param](), ReadPlan())


def test_every_format_has_a_case():
    assert {TABLE_FORMATS[name] for name in SOURCES if name in TABLE_FORMATS} == {
        *TABLE_FORMATS.values()
    }


def test_it_gives_the_same_records_however_it_is_read(source, monkeypatch):
    whole = read(source)
    assert len(set(whole)) == len(whole) == source.counted() >= 100
    for partition in source.partitions:
        assert partition.length in (None, sum(map(len, partition.read())))

    rows = np.unique(np.random.default_rng(0).integers(len(whole), size=30))
    assert read(source.only(rows)) == [whole[row] for row in rows]
    assert read(source.only(rows).only(np.array([1, 7]))) == [whole[rows[1]], whole[rows[7]]]

    def pairs(named, chunks):
        return (pair for chunk in chunks for pair in zip(chunk.ids, marks(chunk), strict=True))

    monkeypatch.chdir("/")  # a worker is another process, with a working folder of its own
    job = Job(Work(Source.chunks_with_ids, pairs), [source], 3)
    shipped = cloudpickle.loads(cloudpickle.dumps(job))
    assert [pair for shard in job.shards() for pair in shipped.run(shard)] == whole


def test_a_shard_reads_only_its_own_partitions(tmp_path):
    parts(tmp_path / "parts")
    work = Work(Source.chunks, lambda named, chunks: map(len, chunks))
    job = Job(work, [open_source(tmp_path / "parts")], 2)
    first, *others = job.shards()
    (tmp_path / "parts/city=0/0.parquet").unlink()
    assert [sum(job.run(shard)) for shard in others] == [ROWS / 4] * 3
    with pytest.raises(oodit.InputError, match="city=0"):
        list(job.run(first))


def test_an_installed_source_and_kind_work_on_the_command_line(cli, site, monkeypatch):
    with monkeypatch.context() as installed:
        installed.syspath_prepend(site)
        assert "waveforms" in cli("fit tones://5/300 --kind waveforms -o m").out
        flagged = cli("score m tones://5/200 tones://8/50").table.verdict == "unknown"
        assert flagged[:200].mean() < 0.12
        assert flagged[200:].all()
        assert json.loads(cli("check m tones://5/250 --json").out)["passed"]
    cli("fit tones://5/300 -o other").refused("There is no file or folder")
    cli("info m").refused("schema/waveforms", "Install the package")
