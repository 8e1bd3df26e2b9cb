"""A watch on a real table. tests/sources/test_following.py interleaves many more transactions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from data_servers import PASSWORD
from streams import reading_detector, readings

import oodit
from oodit.report import result_table

ROWS = readings(300, 1)


@pytest.fixture
def engine(database):
    url = database.replace("postgresql://", "postgresql+psycopg://")
    return sa.create_engine(url, poolclass=sa.NullPool)


def run(engine, statement):
    with engine.begin() as connection:
        connection.exec_driver_sql(statement)


def create(engine, key=None):
    key = key or ("INTEGER" if engine.name == "sqlite" else "serial")
    run(engine, f"CREATE TABLE t (k {key} PRIMARY KEY, a float, b float, c float, site text)")


def insert(connection, rows):
    rows.to_sql("t", connection, if_exists="append", index=False)


def test_a_table_that_grows_gives_each_row_once_and_no_password(watch, database, engine):
    create(engine)
    for start, stop in [(0, 0), (0, 1), (1, 250), (250, 250), (250, 300)]:
        insert(engine, ROWS[start:stop])
        table = watch(database)
    np.testing.assert_allclose(table.score, reading_detector().outlier_score(ROWS))
    assert table.id.tolist() == list(range(300))
    kept = b"".join(path.read_bytes() for path in [Path("out.csv"), *Path("s").iterdir()])
    assert PASSWORD.encode() not in kept + watch.said.encode()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_row_that_commits_late_is_not_missed(watch, database, engine):
    create(engine)
    with engine.begin() as slow:
        insert(slow, ROWS[:1])
        insert(engine, ROWS[1:])
        assert len(watch(database, "--table t")) == 299
    expected = np.roll(reading_detector().outlier_score(ROWS), -1)
    np.testing.assert_allclose(watch(database, "--table t").score, expected)


def test_a_key_that_may_not_rise_must_be_named(watch, cli, database, engine):
    create(engine, "text")
    insert(engine, ROWS.assign(k=[f"{number:03}" for number in range(300)]))
    assert "Name a column that rises with --key" in cli("watch m", database, "--state s --once").err
    assert len(watch(database, "--key k")) == 300
    assert "followed by 'k' so far" in cli("watch m", database, "--state s --once --key a").err


def test_rows_that_share_a_key_and_are_refused_together_stop_nothing(watch, database, engine):
    ROWS.assign(day=np.arange(300) // 100).to_sql("t", engine, index=False)
    watch(database, "--key day")
    run(engine, "ALTER TABLE t DROP COLUMN c")
    insert(engine, ROWS.drop(columns="c").assign(day=3))
    assert watch(database, "--key day").verdict[300:].tolist() == ["unreadable"] * 300


def test_a_table_that_goes_away_loses_nothing(watch, cli, database, engine):
    create(engine)
    insert(engine, ROWS[:100])
    watch(database, "--table t")
    insert(engine, ROWS[100:])
    run(engine, "ALTER TABLE t RENAME TO away")
    assert "there is no such table" in cli("watch m", database, "--table t --state s --once").err
    run(engine, "ALTER TABLE away RENAME TO t")
    assert len(watch(database, "--table t")) == 300


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.filterwarnings("ignore:.*most of the training inputs")
def test_json_decimals_and_zoned_times_score_as_they_do_in_a_job(cli, database, engine):
    times = pd.date_range("2025-03-29", periods=300, freq="h", tz="Europe/Paris")
    times = times[np.random.default_rng(0).permutation(300)]
    cells = [json.dumps(row) for row in ROWS[["a", "site"]].to_dict("records")]
    run(engine, "CREATE TABLE t (k serial PRIMARY KEY, at timestamptz, price numeric, more jsonb)")
    with engine.begin() as connection:
        values = list(zip(times.to_pydatetime(), ROWS.c, cells, strict=True))
        connection.exec_driver_sql("INSERT INTO t (at, price, more) VALUES (%s, %s, %s)", values)
    known = oodit.sql(database, "SELECT * FROM t WHERE k <= 100")
    (detector := oodit.Detector(id="k", types={"at": "date"}).fit(known)).save("m")
    assert cli("watch m", database, "--state s -o out.csv --once").code == 0
    ours, theirs = pd.read_csv("out.csv"), detector.inspect(oodit.sql(database))
    np.testing.assert_allclose(ours.score, theirs.score)
    assert ours.id.tolist() == list(range(1, 301))


def test_results_are_appended_to_a_table_once(watch, cli, database, engine, monkeypatch):
    line, append = f"watch m a.csv --state s --once -o {database}#out", result_table.append_batch

    def fails(after_writing):
        def failing(*arguments):
            if after_writing:
                append(*arguments)
            raise oodit.InputError("the line went dead")

        return failing

    for stop, way in [(100, append), (150, fails(False)), (150, append), (200, fails(True))]:
        ROWS[:stop].to_csv("a.csv", index=False)
        monkeypatch.setattr(result_table, "append_batch", way)
        assert (cli(line).code == 0) == (way is append)
    monkeypatch.setattr(result_table, "append_batch", append)
    ROWS.to_csv("a.csv", index=False)
    assert cli(line).code == 0
    assert "no table of a score's" in cli(f"score m a.csv -o {database}#out").err
    table = pd.read_sql("SELECT * FROM out ORDER BY CAST(id AS int)", engine)
    np.testing.assert_allclose(table.score, reading_detector().outlier_score(ROWS))
    assert table.frozen_p_value.between(0, 1).all()


def test_the_only_table_is_still_followed_once_the_results_have_joined_it(
    watch, cli, database, engine
):
    create(engine)
    for rows in (ROWS[:100], ROWS[100:]):
        insert(engine, rows)
        outcome = cli("watch m", database, "--state s --once -o", f"{database}#flags")
        assert outcome.code == 0, outcome.err
    assert len(pd.read_sql("SELECT * FROM flags", engine)) == len(ROWS)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_time_that_python_cannot_hold_stops_nothing(watch, database, engine):
    create(engine)
    insert(engine, ROWS)
    run(engine, "ALTER TABLE t ADD day date DEFAULT 'infinity', ADD at timestamptz DEFAULT now()")
    run(engine, "UPDATE t SET at = '-infinity' WHERE k = 7")
    np.testing.assert_allclose(watch(database).score, reading_detector().outlier_score(ROWS))


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_text_that_is_no_utf_8_stops_nothing(watch, database, engine):
    create(engine)
    insert(engine, ROWS)
    run(engine, "UPDATE t SET site = CAST(x'ff41' AS text) WHERE k = 8")
    table = watch(database)
    assert len(table) == len(ROWS)
    assert table.column[7] == "site"
