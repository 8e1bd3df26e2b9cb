import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sensors import cut, fleet
from streams import eventful, reading_detector, readings, told

import oodit


def fed(detector, pieces, folder):
    """With a restart before each piece."""
    tables, events = [], []
    for piece in pieces:
        with detector.feed(state=folder) as feed:
            tables.append(feed.inspect(piece))
        events += feed.events
    return pd.concat(tables), events


def split(rows, cuts):
    ends = [0, *sorted(cuts), len(rows)]
    return [rows[a:b] for a, b in zip(ends, ends[1:], strict=False)]  # noqa: RUF007


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    rows = eventful().astype({"a": object})
    return rows, *fed(reading_detector(), [rows], tmp_path_factory.mktemp("state"))


@settings(max_examples=8)
@given(cuts=st.sets(st.integers(1, 2499), min_size=1, max_size=12))
def test_restarts_anywhere_change_no_result_and_no_event(unbroken, tmp_path_factory, cuts):
    rows, table, events = unbroken
    assert [name for name, _ in told(events)] == [
        *("opened", "closed", "opened", "rebased", "closed", "opened", "closed")
    ]
    again = fed(reading_detector(), split(rows, cuts), tmp_path_factory.mktemp("state"))
    pd.testing.assert_frame_equal(again[0], table)
    assert again[1] == events


def test_each_series_has_episodes_of_its_own_across_restarts(tmp_path):
    train, later = cut(fleet(1500), 3000)
    later.loc[(later.machine == "b") & later.index.isin(range(600, 720)), "flow"] += 60
    detector = oodit.Detector(time="time", series="machine", alpha=0.01).fit(train)
    table, events = fed(detector, [later], tmp_path / "a")
    again = fed(detector, split(later, [100, 601, 650, 1000]), tmp_path / "b")
    pd.testing.assert_frame_equal(again[0], table)
    assert again[1] == events
    opened, closed = (each for each in events if each["series"] == "b")
    assert (opened["column"], opened["start"]) == ("flow", str(later.time[601]))
    assert closed["end"] >= str(later.time[718])
    assert set(table.episode[601:720:3]) == {opened["episode"]}
    assert table.episode.notna().equals(table.verdict == "unknown")
    np.testing.assert_allclose(table.score, detector.outlier_score(later))


def test_late_and_repeated_rows_change_no_earlier_result(tmp_path):
    train, later = cut(fleet(800, "ab"), 1200)
    later = later.iloc[[*range(200), *range(150, 156), *range(200, 300), 20, *range(300, 400)]]
    detector = oodit.Detector(time="time", series="machine").fit(train)
    whole = fed(detector, [later], tmp_path / "a")[0]
    pieces = fed(detector, split(later, [200, 203, 306, 307]), tmp_path / "b")[0]
    pd.testing.assert_frame_equal(pieces, whole)


def test_a_refused_call_changes_nothing(unbroken, tmp_path):
    rows, table, _ = unbroken
    feed = reading_detector().feed(state=tmp_path)
    feed.inspect(rows[:320])
    with pytest.raises(oodit.InputError, match="'c'"):
        feed.inspect(rows[320:].drop(columns="c"))
    assert feed.inspect(rows[:0]).empty
    pd.testing.assert_frame_equal(feed.inspect(rows[320:]), table[320:])


def test_a_new_model_takes_over_the_count_and_the_open_episode(tmp_path):
    rows = eventful()
    fed(reading_detector(), [rows[:900]], tmp_path)
    refitted = oodit.Detector().fit(rows[1000:2000])
    table, events = fed(refitted, [rows[900:1000], rows[2000:]], tmp_path)
    assert told(events) == [("closed", 2), ("opened", 3), ("closed", 3)]
    assert table.id.tolist() == list(range(900, 1500))
    assert table.p_value.equals(table.frozen_p_value)


def test_the_states_size_is_bounded(tmp_path):
    sizes = []
    for seed in range(6):
        rows = readings(8000, seed).eval(f"c = c + {100 * seed}")
        fed(reading_detector(), split(rows, [3000, 6000]), tmp_path)
        sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
    assert sizes[-1] < 1.2 * sizes[2]


def test_a_second_feed_in_one_process_replaces_the_first(tmp_path):
    first, second = (reading_detector().feed(state=tmp_path) for _ in range(2))
    with pytest.raises(oodit.InputError, match="closed, or replaced"):
        first.inspect(readings(3))
    assert second.inspect(readings(3)).id.tolist() == [0, 1, 2]


def test_a_newer_or_foreign_or_damaged_state_is_refused_and_left_alone(tmp_path):
    reading_detector().feed(state=tmp_path).close()
    path = tmp_path / "state.sqlite"
    for change, words in (("user_version = 2", "newer oodit"), ("application_id = 7", "no state")):
        (file := sqlite3.connect(path)).execute(f"pragma {change}")
        file.close()
        with pytest.raises(oodit.InputError, match=words):
            reading_detector().feed(state=tmp_path)
    path.write_bytes(b"not a database" * 99)
    with pytest.raises(OSError, match="Cannot use the state"):
        reading_detector().feed(state=tmp_path)
    assert path.read_bytes() == b"not a database" * 99


def test_a_state_of_format_1_goes_on(tmp_path):
    """It was stopped while it adapted, in the middle of its third episode."""
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "watch-1", tmp_path / "saved")
    detector, rows = oodit.load(tmp_path / "saved" / "model"), eventful()
    table, events = fed(detector, [rows[2210:]], tmp_path / "saved")
    assert told(events) == [("closed", 3)]
    assert (events[0]["start"], table.id.iloc[0]) == (2200, 2210)
    assert (table.verdict[:20] == "unknown").all()
    assert (table.verdict[20:] == "unknown").mean() < 0.1 < (table.frozen_p_value < 0.05).mean()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"budget": 5}, "100 inputs or more"),
        ({"budget": "7d"}, "series with dates"),
        ({"budget": "soon"}, "span of time"),
        ({"patience": 1}, "patience"),
        ({"state": None, "budget": 500}, "state="),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, words):
    with pytest.raises(oodit.InputError, match=words):
        reading_detector().feed(**{"state": tmp_path} | options)
