import gzip
import io
import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import digits
from streams import reading_detector, readings

import oodit

ROWS = readings(600, 1)
LINES = ROWS.to_csv(index=False).splitlines(keepends=True)


def are_of(table, rows=ROWS):
    np.testing.assert_allclose(table.score, reading_detector().outlier_score(rows))
    assert table.empty or table.id.tolist() == list(range(len(rows)))


def append(path, data):
    with open(path, "ab") as file:
        file.write(data if isinstance(data, bytes) else "".join(data).encode())


def aged(path, seconds=3600):
    os.utime(path, (time.time() - seconds,) * 2)


FORMS = {
    "a.csv": ROWS.to_csv(index=False).encode(),
    "windows.csv": ROWS.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "german.csv": ("Bericht\n\n" + ROWS.to_csv(sep=";", decimal=",", index=False)).encode("cp1252"),
    "excel.txt": ROWS.to_csv(sep="\t", index=False).encode("utf-16"),
    "notes.csv": ROWS.assign(note='one,\n"two"\nthree').to_csv(index=False).encode(),
    "a.jsonl": ROWS.to_json(orient="records", lines=True, force_ascii=False).encode(),
    "a.log": ROWS.to_json(orient="records", lines=True).encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_that_grows_by_any_bytes_gives_each_row_once(watch, name):
    data, start = FORMS[name], 0
    for stop in [0, 5, 11, *sorted(np.random.default_rng(0).integers(12, len(data), 9)), len(data)]:
        append(name, data[start:stop])
        table, start = watch(name), stop
    are_of(table)
    assert len(watch(name)) == len(ROWS)


def test_bad_records_are_unreadable_and_spoil_no_other(watch):
    bad = ["1,2\n", '1,2,3,"north\n', "1,2,3,4,5\n", "\n", LINES[0]]
    append("a.csv", [*LINES[:3], *bad, *LINES[3:]])
    table = watch("a.csv")
    assert table.reason[table.verdict == "unreadable"].to_dict() == {
        2: "the row has 2 cells, the header 4",
        3: "a quote in the row is not closed",
        4: "the row has 5 cells, the header 4",
    }
    np.testing.assert_allclose(table.score.dropna(), reading_detector().outlier_score(ROWS))


def test_a_run_of_records_that_the_model_refuses_opens_an_episode(watch):
    append("a.jsonl", FORMS["a.jsonl"])
    watch("a.jsonl")
    append("a.jsonl", ["{oops\n", "7\n", '"a text"\n', '{"other": 1}\n', "[1]\n"] * 2)
    assert set(watch("a.jsonl").verdict[600:]) == {"unreadable"}
    assert "opened at input 600, with inputs that cannot be read" in watch.said
    append("a.jsonl", FORMS["a.jsonl"])
    assert watch("a.jsonl").score[610:].notna().all()
    assert "Episode 1 closed" in watch.said


def test_a_source_that_does_not_suit_the_model_is_refused_and_not_used_up(watch, cli):
    ROWS.drop(columns="c").to_csv("a.csv", index=False)
    cli("watch m a.csv --state s --once").refused("'c'")
    cli("watch m nowhere.csv --state s --once").refused("nowhere.csv")
    append("b.csv", LINES)
    os.replace("b.csv", "a.csv")
    are_of(watch("a.csv"))


def renamed(name):
    os.rename("a.csv", name)


def copied_and_emptied(name):
    shutil.copy("a.csv", name)
    os.truncate("a.csv", 0)


def compressed(name):
    Path(f"{name}.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    os.remove("a.csv")


@pytest.mark.parametrize("rotate", [renamed, copied_and_emptied, compressed])
@pytest.mark.parametrize(
    "names", [("a.csv.2", "a.csv.1"), ("a-2025-01-01.csv", "a-2025-01-02.csv")]
)
def test_rotations_while_it_was_stopped_lose_and_double_nothing(watch, rotate, names):
    append("a.csv.3", LINES[:50])  # from before the watch
    aged("a.csv.3")
    append("a.csv", LINES[:101])
    watch("a.csv")
    append("a.csv", [*LINES[101:200], LINES[200].strip()])
    for name, start in zip(names, (201, 401), strict=True):
        rotate(name)
        time.sleep(0.02)
        append("a.csv", LINES[:1] + LINES[start : start + 200])
    are_of(watch("a.csv"))
    are_of(watch("a.csv"))


def test_a_renamed_file_is_followed_until_its_writer_moves_on(watch):
    append("a.csv", LINES[:101])
    watch("a.csv")
    os.rename("a.csv", "a.csv.1")
    Path("a.csv").touch()
    append("a.csv.1", [*LINES[101:201], LINES[201][:9]])
    are_of(watch("a.csv"), ROWS[:200])
    append("a.csv.1", LINES[201][9:])
    append("a.csv", LINES[:1] + LINES[202:])
    are_of(watch("a.csv"))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_file_that_is_written_anew_with_more_rows_gives_only_those(watch, name):
    for rows in (ROWS[:100], ROWS[:300], ROWS[300:]):
        getattr(rows, f"to_{name[2:]}")(f"new-{name}", index=False)
        aged(f"new-{name}", 3600 - rows.index[-1])
        os.replace(f"new-{name}", name)
        table = watch(name)
    are_of(table)


def test_a_folder_of_tables_waits_for_half_written_files(watch):
    os.mkdir("in")
    whole = ROWS[200:400].to_parquet()
    append("in/part-2.csv", LINES[:101])
    append("in/part-10.csv", [LINES[0], *LINES[101:200], LINES[200][:9]])
    append("in/part-11.parquet", whole[:-99])
    for name in ("part-12.csv.part", ".part-12.csv", "README.txt"):
        append(f"in/{name}", LINES)
    are_of(watch("in"), ROWS[:199])
    append("in/part-10.csv", LINES[200][9:].strip())
    aged("in/part-10.csv")
    append("in/part-11.parquet", whole[-99:])
    os.remove("in/part-2.csv")
    ROWS[400:].to_json("in/z.json", orient="records")
    are_of(table := watch("in"))
    assert table.source[[0, 599]].tolist() == ["in/part-2.csv", "in/z.json"]
    append("in/zz.parquet", whole[:-99])
    aged("in/zz.parquet")
    assert watch("in").verdict[600:].tolist() == ["unreadable"]
    assert len(watch("in")) == 601


def test_a_folder_of_photos_may_hold_the_state_and_the_results(cli):
    data = digits(images=True)
    (detector := oodit.Detector(["raw:knn"]).fit(data.train)).save("m")
    os.makedirs("in/monday")
    for number in range(40):
        Image.fromarray(data.known[number]).save(f"in/monday/{number}.png")
    whole = Path("in/monday/39.png").read_bytes()
    os.truncate("in/monday/39.png", 60)
    append("in/junk.jpg", b"no photo")
    table = cli("watch m in --state in/s --once").table
    assert table.id.tolist() == ["junk.jpg", *(f"monday/{n}.png" for n in range(39))]
    assert table.verdict[0] == "unreadable"
    np.testing.assert_allclose(table.score[1:], detector.outlier_score(data.known[:39]), rtol=1e-5)
    append("in/monday/39.png", whole[60:])
    outcome = cli("watch m in --state in/s --once")
    assert outcome.table.id.tolist() == ["monday/39.png"]
    assert "warning" not in outcome.err


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_standard_input_goes_on_from_run_to_run_even_without_its_header(watch, monkeypatch, name):
    lines = FORMS[name].splitlines(keepends=True)
    for piece in (lines[:300], lines[300:]):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(piece).strip())))
        table = watch("-")
    are_of(table)
    assert set(table.source) == {"<stdin>"}


def test_vectors_come_as_json_lists(cli):
    data = digits()
    (detector := oodit.Detector(["raw:knn"]).fit(data.train)).save("m")
    append("a.jsonl", [f"{row.tolist()}\n" for row in data.known[:20]] + ["[1, 2]\n"])
    table = cli("watch m a.jsonl --state s --once").table
    np.testing.assert_allclose(table.score[:20], detector.outlier_score(data.known[:20]))
    assert table.verdict[20] == "unreadable"


@pytest.mark.parametrize("name", ["a.csv.1", "a.csv.bak"])
@pytest.mark.parametrize("seen", [0, 1, 101])
def test_a_rotation_needs_no_new_header_and_takes_in_no_neighbour(watch, name, seen):
    append("a.csv", LINES[:seen])
    watch("a.csv")
    append("a.csv", LINES[seen:201])
    os.rename("a.csv", name)
    append("a-2.csv", LINES)
    append("a.csv", LINES[201:])
    are_of(watch("a.csv"))


def test_a_file_that_is_caught_as_it_is_written_again_in_place_waits(watch):
    for count in (301, 100, 601):
        Path("a.csv").write_text("".join(LINES[:count]))
        table = watch("a.csv")
    are_of(table)


def test_one_bad_byte_changes_how_no_other_line_is_read(watch):
    append("a.csv", "".join(LINES[:50]).encode() + b"1,\xff,3,4\n" + "".join(LINES[50:]).encode())
    np.testing.assert_allclose(
        watch("a.csv").score.drop(49), reading_detector().outlier_score(ROWS)
    )


def test_files_that_are_moved_within_a_folder_are_not_new(watch):
    os.makedirs("in/done")
    append("in/a.csv", LINES[:101])
    ROWS[100:200].to_parquet("in/b.parquet")
    append("in/c.csv", LINES[:1] + LINES[201:301])
    watch("in")
    append("in/a.csv", LINES[301:401])
    os.rename("in/a.csv", "in/a-1.csv")
    append("in/a.csv", LINES[401:])
    os.rename("in/b.parquet", "in/done/b.parquet")
    Path("in/c.csv.gz").write_bytes(gzip.compress(Path("in/c.csv").read_bytes()))
    os.remove("in/c.csv")
    are_of(watch("in"))


def test_a_bad_file_in_a_folder_stops_nothing(watch):
    os.mkdir("in")
    append("in/0.csv", LINES[:101])
    append("in/1.csv", "a,b,c,site,c\n1,2,3,4,5\n")
    append("in/2.csv", ",,\n,,\n")
    ROWS.drop(columns="c").to_csv("in/3.csv", index=False)
    append(os.fsdecode(b"in/caf\xe9.csv"), LINES[:1] + LINES[101:])
    table = watch("in")
    assert table.verdict[100:702].eq("unreadable").all()
    assert table.reason[102:702].str.contains("'c'").all()
    np.testing.assert_allclose(table.score.dropna(), reading_detector().outlier_score(ROWS))
    assert len(watch("in")) == len(table)


def test_wrong_data_on_a_pipe_does_not_spoil_the_state(watch, cli, monkeypatch):
    def pipe(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))

    pipe(b"x,y\n1,2\n3,4\n")
    cli("watch m - --state s").refused("'a'")
    pipe(FORMS["a.jsonl"])
    are_of(watch("-"))
    pipe(FORMS["a.jsonl"][9:])
    assert watch("-").verdict[600:].eq("unreadable").tolist() == [True] + [False] * 599


def test_a_new_model_that_does_not_suit_the_source_uses_none_of_it_up(watch, cli):
    append("a.csv", LINES[:101])
    watch("a.csv")
    append("a.csv", LINES[101:])
    oodit.Detector(["raw:knn"]).fit(ROWS.assign(d=ROWS.a**2)).save("other")
    cli("watch other a.csv --state s -o out.csv --once").refused("'d'")
    are_of(watch("a.csv"))


def test_hive_partitions_become_columns(watch):
    ROWS.to_parquet("lake", partition_cols=["site"], index=False)
    are_of(watch("lake"), ROWS.sort_values("site", kind="stable"))


def test_a_file_that_cannot_be_read_yet_is_not_passed_over_in_silence(watch):
    Path("a.parquet").write_bytes(ROWS.to_parquet()[:-100])
    assert watch("a.parquet").empty
    assert "a.parquet" in watch.said
    assert "will be tried again" in watch.said
