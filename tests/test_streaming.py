"""Memory that does not follow the size of the data. `benchmarks/scale.py` measures it at scale."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, photo, photo_folder

from oodit import Detector
from oodit.data.readers.dispatch import open_source
from oodit.data.source import Source, sliced
from oodit.data.table.cache import CachedTable


def bytes_kept(build):
    build()  # imports and caches are not its own
    tracemalloc.start()
    try:
        return build(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_folder_is_listed_once_in_order_and_compactly(tmp_path):
    names = [f"{folder}{n}.png" for folder in ("a/", "a b/", "a/b/", "a") for n in range(500)]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    source, size = bytes_kept(lambda: open_source(tmp_path))
    (tmp_path / "a" / "0-late.png").touch()
    ids = [id_ for chunk in source.chunks() for id_ in chunk.ids]
    assert ids == sorted(names, key=lambda name: name.split("/"))
    assert source.length == len(names)
    assert size < 30 * len(names)


def test_a_training_file_is_held_at_about_its_size(tmp_path):
    frame = pd.DataFrame(blobs(9000, 4)[0], columns=list("abcd"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    held, size = bytes_kept(lambda: CachedTable(open_source(tmp_path / "t.csv")))
    assert size < 1.6 * (tmp_path / "t.csv").stat().st_size
    np.testing.assert_array_equal(held["c"].astype(float), frame["c"])


def test_images_do_not_get_a_row_group_for_each_chunk(cli):
    Detector(["pca:knn"]).fit([photo(seed) for seed in range(200, 230)]).save("m")
    photo_folder(Path("new"), 100)
    assert cli("score m new -o out.parquet").code == 0
    written = pyarrow.parquet.read_metadata("out.parquet")
    assert (written.num_rows, written.num_row_groups) == (100, 1)


def test_ids_keep_their_type_beside_those_of_another_file(cli):
    frame = pd.DataFrame(blobs(99, 2)[0], columns=list("ab")).assign(key=np.arange(99) + 2**60)
    Detector(["raw:knn"], id="key").fit(frame).save("m")
    frame[:2].to_parquet("whole.parquet")
    frame[:1].assign(key=0.5).to_parquet("halves.parquet")
    lines = cli("score m whole.parquet halves.parquet").out.splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == [str(2**60), str(2**60 + 1), "0.5"]


@given(st.sets(st.integers(0, 29)), st.integers(1, 9))
def test_chosen_rows_keep_their_numbers(rows, size):
    values, rows = 10 * np.arange(30), np.array(sorted(rows), int)
    chunks = list(Source("", "vectors", lambda: sliced(values, size)).only(rows).chunks())
    assert [id_ for chunk in chunks for id_ in chunk.ids] == list(rows)
    assert [item for chunk in chunks for item in chunk.items] == list(10 * rows)
