"""`rows_after`, against real databases whose transactions the tests interleave."""

import contextlib
import json
import random
import sqlite3

import psycopg
import pytest
from data_servers import PASSWORD

import oodit
from oodit.sources.databases import following
from oodit.sources.databases.following import rows_after


@pytest.fixture(autouse=True)
def _small_and_quick(monkeypatch):
    monkeypatch.setattr(following, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(following, "_PAUSES", 1)
    monkeypatch.setattr(following, "_ROWS_BEHIND", 3)
    monkeypatch.setattr(following, "MOST_REMEMBERED", 12)


@pytest.fixture
def connect():
    """Gives connections that commit each statement, until they are told to BEGIN."""
    with contextlib.ExitStack() as stack:

        def opened(url):
            if url.startswith("sqlite"):
                found = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
            else:
                found = psycopg.connect(url, autocommit=True)
            return stack.enter_context(contextlib.closing(found))

        yield opened


class Follower:
    """It keeps its place as JSON, as a caller does."""

    def __init__(self, rows, key, limit=5):
        self.rows, self.key, self.limit = rows, key, limit
        self.stored, self.given = "null", []

    def once(self):
        frame, place = rows_after(self.rows, self.key, json.loads(self.stored), self.limit)
        self.stored = json.dumps(place)
        assert len(self.stored) < 1500
        assert PASSWORD not in self.stored
        self.given += frame["n"].tolist()
        return frame["n"].tolist()

    def all(self):
        return [n for rows in iter(self.once, []) for n in rows]


def insert(connection, numbers, table="t"):
    connection.execute(f"INSERT INTO {table} (n) VALUES {', '.join(f'({n})' for n in numbers)}")


def serial(url):
    return "id INTEGER PRIMARY KEY" if url.startswith("sqlite") else "id serial PRIMARY KEY"


def test_each_row_comes_once_and_in_order(database, connect):
    (writer := connect(database)).execute(f'CREATE TABLE "a""; --" ({serial(database)}, n int)')
    follower = Follower(oodit.sql(database, table='a"; --'), "ID")
    assert follower.once() == []
    insert(writer, range(43), '"a""; --"')
    before = follower.stored
    assert follower.once() == [0, 1, 2, 3, 4]
    follower.stored = before  # the caller died before it had stored the place
    assert follower.all() == list(range(43))
    writer.execute('UPDATE "a""; --" SET n = -1')
    writer.execute('DELETE FROM "a""; --" WHERE id = 42')
    insert(writer, [43, 44], '"a""; --"')
    assert follower.all() == [43, 44]


def test_a_query_is_followed_as_it_is_written(database, connect):
    (writer := connect(database)).execute(f"CREATE TABLE t ({serial(database)}, n int)")
    insert(writer, range(40))
    query = "SELECT id, n, ' :a 100%' AS note FROM t WHERE n % 2 = 0 -- the even ones"
    assert Follower(oodit.sql(database, query), "id").all() == list(range(0, 40, 2))
    assert set(rows_after(oodit.sql(database, query), "id")[0]["note"]) == {" :a 100%"}


def test_rows_that_share_a_key(database, connect):
    (writer := connect(database)).execute("CREATE TABLE t (day date, n int)")
    follower = Follower(oodit.sql(database, table="t"), "day", limit=2)
    for day, numbers in [(1, [0, 1, 1]), (1, [1, 2]), (2, [3]), (2, [3])]:
        for n in numbers:
            writer.execute(f"INSERT INTO t VALUES ('2025-01-0{day}', {n})")
        assert sorted(follower.all()) == numbers
    writer.execute("INSERT INTO t VALUES " + ", ".join(["('2025-01-03', 7)"] * 20))
    assert follower.all() == [7] * 20
    writer.execute("INSERT INTO t VALUES ('2025-01-03', 8)")
    with pytest.warns(oodit.OoditWarning, match="missed 1 row"):
        follower.once()


@pytest.mark.parametrize("key", ["id", "at"])
def test_a_row_that_commits_after_many_later_ones(key, postgres, connect):
    fast, slow = connect(postgres), connect(postgres)
    fast.execute("CREATE TABLE t (id serial PRIMARY KEY, at timestamptz DEFAULT now(), n int)")
    follower = Follower(oodit.sql(postgres, table="t"), key)
    # It has its number and its time, but has not yet touched the table.
    slow.execute("BEGIN")
    taken = slow.execute("SELECT nextval('t_id_seq')").fetchone()[0] if key == "id" else 999
    for n in range(1, 40):
        insert(fast, [n])
    assert follower.all() == list(range(1, 13))  # as many as the place has room for
    slow.execute(f"INSERT INTO t (id, n) VALUES ({taken}, 0)")
    assert follower.all() == []
    slow.execute("COMMIT")
    assert follower.all() == [0, *range(13, 40)]


def test_a_prepared_transaction_is_waited_for_and_a_reader_is_not(postgres, connect):
    fast, other = connect(postgres), connect(postgres)
    fast.execute("CREATE TABLE t (id serial PRIMARY KEY, n int)")
    follower = Follower(oodit.sql(postgres, table="t"), "id")
    other.execute("BEGIN; SELECT * FROM t")
    insert(fast, range(30))
    assert follower.all() == list(range(30))
    insert(other, [30])
    insert(fast, range(31, 60))
    follower.all()
    other.execute("PREPARE TRANSACTION 'late'")
    follower.all()
    other.execute("COMMIT PREPARED 'late'")
    follower.all()
    assert sorted(follower.given) == list(range(60))


def test_a_user_who_may_only_read_misses_nothing(postgres, connect):
    fast, slow = connect(postgres), connect(postgres)
    fast.execute("CREATE TABLE t (id serial PRIMARY KEY, n int)")
    fast.execute(f"DROP ROLE IF EXISTS bob; CREATE ROLE bob LOGIN PASSWORD '{PASSWORD}'")
    fast.execute("GRANT USAGE ON SCHEMA public TO bob; GRANT SELECT ON t TO bob")
    follower = Follower(oodit.sql(postgres.replace("ann", "bob", 1), table="t"), "id")
    slow.execute("BEGIN")
    insert(slow, [0])
    insert(fast, range(1, 30))
    follower.all()
    slow.execute("COMMIT")
    follower.all()
    assert sorted(follower.given) == list(range(30))


@pytest.mark.parametrize(("key", "seed"), [("id", 0), ("at", 2)])
def test_random_transactions_lose_and_double_no_row(key, seed, postgres, connect):
    writers, chance = [connect(postgres) for _ in range(4)], random.Random(seed)
    writers[0].execute("CREATE TABLE t (id serial, at timestamptz DEFAULT now(), n int)")
    follower, is_open = Follower(oodit.sql(postgres, table="t"), key, limit=7), set()
    for n in range(0, 400, 2):
        writer, draw = chance.choices(writers, [8, 4, 2, 1])[0], chance.random()
        if draw < 0.1:
            follower.once()
        elif writer in is_open and draw < 0.6:
            writer.execute("ROLLBACK" if draw < 0.2 else "COMMIT")
            is_open.remove(writer)
        else:
            if writer not in is_open:
                writer.execute("BEGIN")
            is_open.add(writer)
            insert(writer, [n, n + 1])
    for writer in is_open:
        writer.execute("COMMIT")
    follower.all()
    committed = [n for (n,) in writers[0].execute("SELECT n FROM t ORDER BY n")]
    assert sorted(follower.given) == committed != follower.given


def test_what_cannot_be_followed_is_named(database, connect):
    (writer := connect(database)).execute("CREATE TABLE t (id int, n int)")
    rows = oodit.sql(database, table="t")
    with pytest.raises(oodit.InputError, match="no column 'idd'"):
        rows_after(rows, "idd")
    writer.execute("INSERT INTO t VALUES " + ", ".join(f"({n}, {n})" for n in range(10)))
    _, place = rows_after(rows, "id")
    with pytest.raises(oodit.InputError, match="followed by 'id'"):
        rows_after(rows, "n", place)
    writer.execute("UPDATE t SET id = id - 100")
    with pytest.warns(oodit.OoditWarning, match="has gone back"):
        rows_after(rows, "id", place)
    writer.execute("UPDATE t SET id = NULL WHERE n = 0")
    with pytest.warns(oodit.OoditWarning, match="'id' is empty"):
        assert len(rows_after(rows, "id")[0]) == 9
