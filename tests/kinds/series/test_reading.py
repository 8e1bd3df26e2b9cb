"""A row depends on earlier rows only, however the series is written, cut or fed."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sensors import cut, fleet, sensors

from oodit import Detector, InputError, OoditWarning
from oodit.parts import Partition, Records, Source

TRAIN, LATER = cut(fleet(1000, "ab"), 1600)
LATER.loc[[100, 101, 331], "flow"] += 40
LATER.loc[20:99, "heat"] = np.nan


@pytest.fixture(scope="module")
def detector():
    return Detector(time="time", series="machine").fit(TRAIN)


@pytest.fixture(scope="module")
def expected(detector):
    return detector.inspect(LATER)


def assert_same(table, expected, ignoring=("source",)):
    sides = (each.drop(columns=list(ignoring)).reset_index(drop=True) for each in (table, expected))
    pd.testing.assert_frame_equal(*sides, rtol=1e-5, check_dtype=False)


def in_chunks(frame, size):
    pieces = [frame[start : start + size] for start in range(0, len(frame), size)]
    chunks = [Records({name: piece[name].to_numpy() for name in piece}) for piece in pieces]
    return Source("", "table", [Partition(partial(iter, chunks), len(frame))])


@pytest.mark.slow
@settings(max_examples=8)
@given(st.lists(st.integers(1, len(LATER) - 1), min_size=1, max_size=4, unique=True))
def test_any_cut_into_files_or_feeds_gives_the_same(detector, expected, cuts):
    pieces = [LATER.iloc[rows] for rows in np.split(np.arange(len(LATER)), sorted(cuts))]
    assert_same(detector.inspect(pieces[0]), expected[: len(pieces[0])])
    assert_same(pd.concat(detector.inspect_batches(*pieces)), expected, ["id", "source"])
    assert_same(pd.concat(map(detector.feed().inspect, pieces)), expected)


def test_the_size_of_a_chunk_does_not_matter(detector, expected):
    assert_same(detector.inspect(in_chunks(LATER, 50)), expected)


def test_a_feed_takes_single_records_and_keeps_a_bounded_past(detector, expected):
    feed = detector.feed()
    tables = [feed.inspect(record) for record in LATER[:20].to_dict("records")]
    with pytest.raises(InputError, match="lacks"):
        feed.inspect(pd.DataFrame({"time": ["2030-01-01"]}))
    assert_same(pd.concat([*tables, feed.inspect(LATER[20:])]), expected)
    assert [len(rows) for rows in feed.state.endings.values()] == [300, 300]
    assert_same(detector.inspect(LATER), expected)


def test_what_follows_the_training_data_needs_no_warm_up(detector, expected):
    with pytest.warns(OoditWarning, match="most of the training inputs"):
        whole = detector.inspect(pd.concat([TRAIN, LATER]))
    assert_same(whole[len(TRAIN) :], expected, ["id", "episode"])
    assert not expected.reason.str.contains("lacks a past").any()


def test_after_a_gap_the_first_rows_say_that_they_lack_a_past(detector):
    table = detector.inspect(LATER.drop(index=range(120, 200)))
    assert list(np.flatnonzero(table.reason.str.contains("lacks a past"))) == [*range(120, 184)]
    assert (table.verdict[120:184] == "unknown").mean() < 0.1


@pytest.mark.parametrize("chunk", [64, 8192])
@pytest.mark.parametrize("order", ["shuffled", "newest first", "by machine"])
def test_unsorted_rows_get_their_sorted_results(detector, expected, order, chunk):
    rows = {
        "shuffled": np.random.default_rng(0).permutation(len(LATER)),
        "newest first": LATER.index[::-1],
        "by machine": np.argsort(LATER.machine.to_numpy(), kind="stable"),
    }[order]
    table = detector.inspect(in_chunks(LATER.iloc[rows], chunk))
    assert_same(table, expected.iloc[rows], ["id", "episode"])
    assert table.episode.nunique() == expected.episode.nunique()


def test_unsorted_training_rows_give_the_same_verdicts(expected):
    fitted = Detector(time="time", series="machine").fit(TRAIN.sample(frac=1, random_state=0))
    np.testing.assert_allclose(fitted.outlier_score(LATER), expected.score, rtol=1e-3, atol=1e-3)


def test_too_many_unsorted_rows_are_refused():
    rows = pd.DataFrame({"time": np.arange(2_000_001), "x": np.sin(np.arange(2_000_001))})
    with pytest.raises(InputError, match=r"not in the order of 'time'.*2,000,000 rows"):
        Detector(time="time").fit(rows[:100]).inspect(rows[::-1])


def test_a_feed_keeps_the_past_of_the_known_series_and_of_the_latest_new_ones(detector):
    feed, names = detector.feed(), [f"new {number}" for number in range(1002)]
    feed.inspect(LATER[:2])
    for some in (names[:2], names[2:]):
        feed.inspect(LATER.loc[[0] * len(some)].assign(machine=some))
    assert set(feed.state.endings) == {"a", "b", *names[2:]}


def epoch(unit):
    return lambda time: (time - pd.Timestamp(0)) // pd.Timedelta(1, unit)


FORMS = {
    **{unit: epoch(unit) for unit in ("s", "ms", "us", "ns")},
    "iso": lambda time: time.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "day first": lambda time: time.dt.strftime("%d/%m/%Y %H:%M"),
    "zoned": lambda time: time.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_spelling_of_the_time_gives_the_same(cli, expected, form):
    for name, frame in (("train", TRAIN), ("later", LATER)):
        frame.assign(time=FORMS[form](frame.time)).to_csv(f"{name}.csv", index=False)
    assert "2 series" in cli("fit train.csv --time time --series machine -o m").out
    outcome = cli("score m later.csv")
    np.testing.assert_allclose(outcome.table.score, expected.score, rtol=1e-5)
    assert f"form {expected.episode.max()} episodes" in outcome.err


def test_the_time_may_be_the_index(expected):
    fitted = Detector(time="time", series="machine").fit(TRAIN.set_index("time"))
    assert_same(fitted.inspect(LATER.set_index("time")), expected)


def test_a_local_clock_that_goes_back_in_autumn_keeps_the_order():
    train, later = cut(sensors(900)[["time", "heat"]], 700)
    fitted = Detector(time="time").fit(train)
    change = later.index[later.time.dt.hour == 3][0]
    local = later.time - pd.to_timedelta((later.index >= change) * 1, "h")
    np.testing.assert_allclose(
        fitted.outlier_score(later.assign(time=local)), fitted.outlier_score(later), rtol=1e-5
    )


def test_a_row_without_a_time_is_unreadable_and_no_part_of_the_past(detector, expected):
    broken = LATER.astype({"time": str})
    extra = broken[:2].assign(time=["", "soon"], flow=1e6)
    table = detector.inspect(pd.concat([broken[:9], extra, broken[9:]]))
    assert list(table.reason[9:11]) == ["time is empty", "time = 'soon' is not a time"]
    assert_same(table.drop(index=[9, 10]), expected, ["id"])
    assert list(detector.inspect(extra).verdict) == ["unreadable"] * 2
    assert len(detector.inspect(LATER[:0])) == 0


def test_machines_that_share_their_times_call_for_series():
    with pytest.warns(OoditWarning, match="--series"):
        Detector(time="time").fit(TRAIN)


def test_another_pace_gets_a_warning(detector):
    with pytest.warns(OoditWarning, match="0:30:00 apart"):
        detector.inspect(LATER[LATER.time.dt.minute % 30 == 0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": "tme"}, "no column 'tme'"),
        ({"time": "mode"}, "neither dates nor numbers"),
        ({"series": "machine"}, "needs --time"),
        ({"time": "time", "series": "time"}, "both"),
        ({"time": "time", "group": "machine"}, "Use --series"),
        ({"time": "time", "series": "heat"}, "never changes"),
        ({"time": "time", "types": {"mode": "text"}}, "cannot hold text"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Detector(**options).fit(TRAIN[:60])


def test_new_data_must_have_the_time(detector):
    with pytest.raises(InputError, match="lacks the column 'time'"):
        detector.inspect(LATER.drop(columns="time"))


def test_every_output_holds_the_episodes(cli, detector, expected):
    detector.save("m")
    LATER.to_parquet("later.parquet")
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    for suffix, read in (readers | {"jsonl": lambda path: pd.read_json(path, lines=True)}).items():
        assert cli(f"score m later.parquet -o out.{suffix}").code == 0
        assert read(Path(f"out.{suffix}")).episode.astype("Int64").equals(expected.episode)
    cli("export m -o m.onnx").refused("series")
