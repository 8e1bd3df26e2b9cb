"""Tables and queries in a real PostgreSQL, and in SQLite and DuckDB files."""

import datetime
import json
import sqlite3
import traceback
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pytest
import sqlalchemy as sa
from data_servers import PASSWORD, Relay
from samples import birds
from sensors import cut, sensors

import oodit
from oodit.report.outputs import write_tables
from oodit.sources.dispatch import open_source

RESULTS = ["verdict", "p_value", "score", "prediction", "reason"]


def engine(url):
    return sa.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
    )


def store(url, **tables):
    for name, frame in tables.items():
        frame.to_sql(name, engine(url), index=False)


def fetch(url, table):
    return pd.read_sql_table(table, engine(url))


def new_birds(rows=120):
    frame = birds(rows, seed=1)
    frame.loc[::7, "mass_g"] *= 3
    frame.loc[3, "bill_mm"], frame.loc[5, "island"] = np.nan, None
    return frame


def test_a_table_or_a_query_gives_the_results_of_a_file(database, bird_detector, tmp_path):
    store(database, new=(new := new_birds()), other=new[:3])
    new.to_csv(tmp_path / "new.csv", index=False)
    new.to_parquet(tmp_path / "new.parquet")
    expected = bird_detector.inspect(tmp_path / "new.parquet")[["id", *RESULTS]]
    assert 15 < (expected.verdict == "unknown").sum() < 40
    query = "SELECT * FROM new WHERE site LIKE '%' AND site <> ':a?' -- all of them\n;"
    for data in (tmp_path / "new.csv", oodit.sql(database, query), f"{database}#new"):
        pd.testing.assert_frame_equal(bird_detector.inspect(data)[["id", *RESULTS]], expected)
    assert len(bird_detector.inspect(oodit.sql(database, "SELECT * FROM new WHERE 1 = 0"))) == 0


def test_every_command_reads_it_and_none_shows_the_password(database, cli, bird_detector):
    store(database, known=birds(300), new=new_birds())
    outcomes = [
        cli("fit", database, "--table known --label species -o m"),
        cli("score m", database, "--table new --report a.html -o a.jsonl"),
        cli("check m", database, "--query", Path("SELECT * FROM new"), "--json --report b.html"),
        cli("scan", database, "--table new --label species --json --report c.html -o c.csv"),
        cli("evaluate m --known", f"{database}#known", "--unknown", f"{database}#new", "--json"),
    ]
    assert [outcome.code for outcome in outcomes] == [0, 0, 1, 0, 0], outcomes
    scores = pd.read_json("a.jsonl", lines=True, precise_float=True)
    np.testing.assert_allclose(scores.score, bird_detector.outlier_score(new_birds()))
    assert set(scores.source) == {database.replace(f":{PASSWORD}", "") + "#new"}
    assert json.loads(outcomes[2].out)["n"] == 120
    written = [path.read_bytes() for path in Path().glob("?.*")]
    written += map(zipfile.ZipFile("m").read, ["manifest.json", "arrays.safetensors"])
    assert len(written) == 7
    assert PASSWORD not in str(outcomes) + str(written)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda url: url.replace("ann", "nobody", 1), "authentication failed"),
        (lambda url: url.replace(PASSWORD, f"x@{PASSWORD}"), "write %40"),
        (lambda url: url.replace(PASSWORD, f"x y/#?{PASSWORD}"), "authentication failed"),
        (lambda url: url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}", "no table"),
        (lambda url: url.replace("postgresql", "postgresql+nothing"), "no URL of a database"),
        (lambda url: url.replace("postgresql", "mysql+pymysql"), "needs the driver pymysql"),
        (lambda url: url.replace("postgresql", "postgressql"), "no file or folder"),
        (lambda url: url.replace("/postgres", "x/postgres").replace(":x/", "://"), "no URL"),
    ],
)
def test_a_refusal_names_the_cause_but_not_the_password(change, said, postgres):
    url = change(postgres)
    with pytest.raises(oodit.InputError, match=said) as caught:
        open_source(url)
    shown = "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in shown + repr(oodit.sql(url)) + repr(caught.value)


def test_the_types_are_the_databases_own(postgres):
    with psycopg.connect(postgres) as connection:
        connection.execute("""
            CREATE SCHEMA IF NOT EXISTS "My Shop";
            CREATE TABLE "My Shop".typed AS SELECT * FROM (VALUES
              (9007199254740993, 1.234::numeric, '2025-07-01 12:00+02'::timestamptz, '007',
               '90 min'::interval, '{"a": 1, "b": {"c": "x"}}'::jsonb, ARRAY[0.5, 2]::float8[],
               '00000000-0000-0000-0000-000000000001'::uuid, true, '2025-02-03'::date),
              (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
            ) v (long, price, at, code, wait, extra, vector, name, flag, day)
        """)
    (chunk,) = open_source(oodit.sql(postgres, table="My Shop.typed")).chunks()
    assert {name: cells[0] for name, cells in chunk.items.items()} == {
        "long": 2**53 + 1,
        "price": Decimal("1.234"),
        "at": np.datetime64("2025-07-01T10:00"),
        "code": "007",
        "wait": np.timedelta64(90, "m"),
        "extra.a": 1,
        "extra.b.c": "x",
        "vector": [0.5, 2],
        "name": str(uuid.UUID(int=1)),
        "flag": True,
        "day": datetime.date(2025, 2, 3),
    }
    assert all(pd.isna(cells[1]) for cells in chunk.items.values())
    assert chunk.form.zones == {"at": "UTC"}


def test_a_series_in_decimals_and_zoned_times(postgres):
    frame = sensors(900).round({"flow": 3})
    frame["time"] = pd.to_datetime(frame.time).dt.tz_localize("UTC")
    train, later = cut(frame, 700)
    later.to_sql("later", engine(postgres), index=False, dtype={"flow": sa.Numeric(12, 3)})
    detector = oodit.Detector(time="time").fit(train)
    found = detector.inspect(oodit.sql(postgres, "SELECT * FROM later ORDER BY time"))
    pd.testing.assert_frame_equal(found[RESULTS], detector.inspect(later)[RESULTS])


def test_rows_are_fetched_as_they_are_needed_and_only_once(postgres):
    port = sa.make_url(postgres).port
    relay = Relay(port)
    query = "SELECT n, random() AS draw FROM generate_series(1, 60000) n"
    source = open_source(oodit.sql(postgres.replace(str(port), str(relay.port)), query))
    first, at_first = source.first(), relay.received
    assert source.counted() == 60_000
    assert at_first < relay.received / 5
    np.testing.assert_array_equal(source.first().items["draw"], first.items["draw"])

    broken = open_source(oodit.sql(postgres.replace(str(port), str(relay.port)), query))
    relay.drops = lambda up, down: True
    for said in ("Cannot read", "broke off"):  # and never a table that seems to end there
        with pytest.raises(oodit.InputError, match=said):
            broken.counted()
    relay.close()


def test_names_stay_names_and_nothing_is_changed(database):
    name = 'x"; DROP TABLE known; -- 100% :a'
    store(database, known=birds(5), **{name: birds(7)})
    assert open_source(oodit.sql(database, table=name)).counted() == 7
    for rows, said in [
        (oodit.sql(database, table="known; DROP TABLE known"), "no such table"),
        (oodit.sql(database, table="knwon"), "Did you mean 'known'"),
        (oodit.sql(database), "holds the tables known, x"),
        (oodit.sql(database, "DELETE FROM known RETURNING *"), "Cannot read"),
        (oodit.sql(database, "SELECT nothing FROM known"), "nothing"),
        (oodit.sql(database, "SELECT site, site FROM known"), "two columns named"),
    ]:
        with pytest.raises(oodit.InputError, match=said):
            open_source(rows)
    assert len(fetch(database, "known")) == 5


def test_a_table_comes_in_the_order_of_its_key(postgres):
    with psycopg.connect(postgres) as connection:
        connection.execute(
            'CREATE TABLE t ("Id" int PRIMARY KEY); INSERT INTO t VALUES (3), (1), (2)'
        )
    assert open_source(postgres).first().items["Id"].tolist() == [1, 2, 3]


def test_results_go_to_a_table_whole_or_not_at_all(database, bird_detector, cli):
    store(database, new=new_birds())
    bird_detector.save("m")
    expected = bird_detector.inspect(new_birds())
    for _ in range(2):  # the second replaces the first, as a file would
        outcome = cli("score m", database, "--table new -o", database)
        assert outcome.err.endswith("#oodit_results.\n"), outcome.err
        assert PASSWORD not in outcome.err
    found = fetch(database, "oodit_results")
    assert list(found.columns) == list(expected.columns)
    pd.testing.assert_frame_equal(found[["id", *RESULTS]], expected[["id", *RESULTS]], False)

    cli("score m", f"{database}#new", "-o", f"{database}#new").refused("also an input")
    query = Path("SELECT * FROM new")
    cli("score m", database, "--query", query, "-o", f"{database}#new").refused("no table of")
    with engine(database).begin() as connection:
        connection.exec_driver_sql("CREATE UNIQUE INDEX once ON oodit_results (id)")
    with pytest.raises(oodit.InputError, match="Cannot write"):
        write_tables([expected[:9], expected[:9]], database, {"id": [0]})
    pd.testing.assert_frame_equal(fetch(database, "oodit_results"), found)
    pd.testing.assert_frame_equal(fetch(database, "new"), new_birds(), False)

    odd = expected[:1].assign(id="a\0'; --")
    write_tables([odd], f'{database}#Odd "one"', {})
    assert fetch(database, 'Odd "one"').id.tolist() == ["a\ufffd'; --"]


@pytest.mark.parametrize("name", ["a#1?.sqlite", "b.duckdb", "c.db"])
def test_a_file_just_opens(name, bird_detector, cli):
    new = new_birds()
    if name.endswith(".sqlite"):
        new.to_sql("birds", connection := sqlite3.connect(name), index=False)
    else:
        (connection := duckdb.connect(name)).from_arrow(pa.table(new)).create("t")
    connection.close()
    before = Path(name).read_bytes()
    bird_detector.save("m")
    outcome = cli("score m", name)
    np.testing.assert_allclose(outcome.table.score, bird_detector.outlier_score(new))
    assert "warning" not in outcome.err
    cli("score m", name, "--table", Path('no"ne')).refused("no such table")
    cli("score m", name, "--query", Path("SELECT nothing")).refused("Cannot read", "nothing")
    cli("fit", name, "-o", name).refused("also an input")
    assert Path(name).read_bytes() == before


def test_a_file_is_not_locked_while_its_rows_are_scored(tmp_path):
    writer = sqlite3.connect(tmp_path / "a.sqlite", timeout=0)
    pd.DataFrame({"n": range(20_000)}).to_sql("t", writer, index=False)
    source = open_source(tmp_path / "a.sqlite")
    writer.executescript("DELETE FROM t")
    assert sum(map(len, source.chunks())) == 20_000


def test_mistakes_with_files_are_named(cli, bird_detector):
    bird_detector.save("m")
    cli("score m none.sqlite").refused("no database file")
    cli("score m none.duckdb").refused("no database file")
    Path("text.sqlite").write_text("a,b\n" * 500)
    cli("score m text.sqlite").refused("not a database")
    cli("fit sqlite:///text.sqlite -o text.sqlite").refused("also an input")
    new_birds().to_csv("new.csv", index=False)
    cli("score m new.csv --table t").refused("are for a database")
    cli("score m text.sqlite --table t --query", Path("SELECT 1")).refused("not both")
    cli("score m new.csv -o out.duckdb").refused("does not write to DuckDB")
    assert {path.name for path in Path().iterdir()} == {"m", "text.sqlite", "new.csv"}
