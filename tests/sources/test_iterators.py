"""A generator gives the results of a list, and is read only as far as it is needed."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import birds, blobs, photo, sentences

import oodit
from oodit.sources.dispatch import open_source


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr("oodit.core.records._CHUNK_ROWS", 50)
    monkeypatch.setattr("oodit.sources.iterators.TEXTS_PER_CHUNK", 50)
    monkeypatch.setattr("oodit.jobs.score.stream._ROWS_IN_A_TABLE", 50)


def records(rows, seed):
    found = birds(rows, seed).to_dict("records")
    for record in found[60:110]:
        del record["island"]
    return found


INPUTS = {
    "vectors": lambda rows, seed: list(blobs(rows, seed=seed)[0]),
    "lists": lambda rows, seed: blobs(rows, seed=seed)[0].tolist(),
    "records": records,
    "texts": lambda rows, seed: sentences(rows, seed)[0],
    "photos": lambda rows, seed: [photo(1000 * seed + n, (12, 10)) for n in range(rows)],
}


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("form", INPUTS)
def test_it_gives_the_results_of_a_list_a_chunk_at_a_time(form):
    known, new = INPUTS[form](130, 0), INPUTS[form](170, 1)
    if form in ("records", "texts", "photos"):
        new[0] = new[120] = None
    detector = oodit.Detector(["raw:knn"]).fit(iter(known))
    expected = oodit.Detector(["raw:knn"]).fit(known).inspect(new)
    pd.testing.assert_frame_equal(detector.inspect(iter(new)), expected)

    taken = itertools.count()
    endless = (item for item, _ in zip(itertools.cycle(new), taken))
    assert len(next(detector.inspect_batches(endless))) >= 50
    assert next(taken) <= 100


def test_a_generator_may_reuse_its_buffer():
    def rows(buffer):
        for number in range(120):
            buffer[0] = number
            yield buffer

    assert [c.items[-1, 0] for c in open_source(rows(np.zeros(2))).chunks()] == [49, 99, 119]
    assert [c.items["0"][-1] for c in open_source(rows({})).chunks()] == [49, 99, 119]


def test_the_pieces_of_a_table(bird_detector, tmp_path):
    (new := birds(130, seed=1)).to_csv(tmp_path / "new.csv", index=False)
    expected = bird_detector.inspect(new)
    pieces = pd.read_csv(tmp_path / "new.csv", chunksize=40, dtype={"site": str})
    for data in (pieces, pa.table(new).to_reader(40)):
        pd.testing.assert_frame_equal(bird_detector.inspect(data), expected)


@pytest.mark.parametrize(
    ("items", "said"),
    [
        ([birds(3), birds(3).drop(columns="site")], "Only some pieces .* 'site'"),
        ([birds(3), [1, 2]], "begins with a table, and then has list"),
        ([[1, 2]] * 50 + [[1, 2, 3]] * 50, r"shape \(2,\), and then has .* \(3,\)"),
    ],
)
def test_one_that_changes_its_form_is_refused(items, said):
    with pytest.raises(oodit.InputError, match=said):
        open_source(iter(items)).counted()


def test_one_that_fails_never_seems_to_have_ended():
    def rows():
        yield from np.zeros((120, 2))
        raise ConnectionError("gone")

    source = open_source(rows())
    with pytest.raises(ConnectionError):
        source.counted()
    with pytest.raises(oodit.InputError, match=r"broke off .*gone"):
        source.counted()


def test_its_inputs_do_not_stay_in_memory(monkeypatch):
    monkeypatch.setattr("oodit.core.shelf._BYTES_IN_MEMORY", 1)
    tracemalloc.start()
    source = open_source(np.full(1000, number, float) for number in range(5000))  # 40 MB
    assert source.counted() == source.counted() == 5000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6e6
