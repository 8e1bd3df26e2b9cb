"""Each form in which a table arrives gives the frame's result, with a row for every record."""

import gzip
import io
import json
import sys
import tracemalloc
import zipfile

import datasets
import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.feather
import pytest
import scipy.sparse

import oodit
from oodit import Detector, InputError, OoditWarning


def gauges(rows, seed):
    random = np.random.default_rng(seed)
    kinds = random.choice(["sum", "mean"], rows)
    return pd.DataFrame(
        {"kind": kinds, "s.u": random.normal(1, 0.2, rows), "s.v": random.normal(5, 1, rows)}
    ).round(4)


LONGEST_LINE = 30_000_000
TRAIN, NEW = gauges(200, 0), gauges(12, 1)
DETECTOR = Detector().fit(TRAIN)


def nested(frame):
    return [{"kind": kind, "s": {"u": u, "v": v}} for kind, u, v in frame.itertuples(index=False)]


def text_file(path, text):
    path.write_text(text)
    return path


def parts(frame, folder):
    (folder / "parts").mkdir()
    (folder / "parts" / "_SUCCESS").touch()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), 12)):
        frame.iloc[rows].to_parquet(folder / "parts" / f"part-{number}.parquet")
    return folder / "parts"


def feather(frame, folder):
    pyarrow.feather.write_feather(pa.Table.from_pylist(nested(frame)), folder / "t.feather")
    return folder / "t.feather"


def reply(frame):
    return {"kind": "list", "errors": [], "response": {"count": len(frame), "docs": nested(frame)}}


def zipped(folder, *names, frame=NEW):
    with zipfile.ZipFile(folder / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, frame.to_csv(index=False, sep=";").encode("utf-16"))
    return folder / "t.zip"


FORMS = {
    "json lines": lambda f, at: text_file(at / "t.jsonl", "\n".join(map(json.dumps, nested(f)))),
    "json": lambda f, at: text_file(at / "t.json", json.dumps(nested(f), indent=1)),
    "pandas json": lambda f, at: text_file(at / "t.json", f.to_json()),
    **{
        orient: lambda f, at, orient=orient: text_file(at / "t.json", f.to_json(orient=orient))
        for orient in ("split", "index")
    },
    "json table": lambda f, at: text_file(at / "t.json", f.to_json(orient="table", index=False)),
    "json columns": lambda f, at: text_file(at / "t.json", json.dumps(f.to_dict("list"))),
    "wrapped json": lambda f, at: text_file(at / "t.json", json.dumps({"data": nested(f)})),
    "deep json": lambda f, at: text_file(at / "t.json", json.dumps(reply(f), indent=1)),
    "list as jsonl": lambda f, at: text_file(at / "t.jsonl", json.dumps(nested(f), indent=1)),
    "wrapped dicts": lambda f, at: reply(f),
    "zip": lambda f, at: zipped(at, "in/t.csv", "__MACOSX/in/._t.csv", "README.txt", frame=f),
    "lazy": lambda f, at: polars.from_pandas(f).lazy(),
    "txt": lambda f, at: text_file(at / "t.txt", f.to_csv(sep="\t", index=False)),
    "r": lambda f, at: text_file(at / "t.tsv", f.to_csv(sep="\t", index_label=False)),
    "dicts": lambda f, at: nested(f),
    "dict of lists": lambda f, at: f.to_dict("list"),
    "frame of dicts": lambda f, at: pd.DataFrame(nested(f)),
    "hub": lambda f, at: datasets.Dataset.from_list(nested(f)),
    "parts": parts,
    "feather": feather,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_frames_result(form, tmp_path):
    found = DETECTOR.outlier_score(FORMS[form](NEW, tmp_path))
    np.testing.assert_allclose(found, DETECTOR.outlier_score(NEW))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_frames_model(form, tmp_path):
    found = Detector().fit(FORMS[form](TRAIN, tmp_path)).outlier_score(NEW)
    np.testing.assert_allclose(found, DETECTOR.outlier_score(NEW))


def test_one_dict_is_one_row_and_a_missing_key_is_an_empty_cell():
    assert DETECTOR.outlier_score(nested(NEW)[0]) == pytest.approx(DETECTOR.outlier_score(NEW[:1]))
    partial = {"kind": "sum", "s": {"u": 1.0}}
    alone, beside = DETECTOR.inspect(partial), DETECTOR.inspect([partial, *nested(NEW)])
    assert alone.reason[0] == beside.reason[0] == "s.v is empty (never empty in known rows)"


def test_a_null_in_an_arrow_dictionary_is_an_empty_cell():
    new = NEW[:3].assign(kind=pd.Categorical(["sum", "mean", None]))
    assert "kind is empty" in DETECTOR.inspect(pa.Table.from_pandas(new)).reason[2]


def test_a_broken_json_line_keeps_its_row(tmp_path):
    lines = [json.dumps(nested(NEW)[0]), "{broken", '{"kind": "half \\ud83d", "s": {"u": 1e999}}']
    table = DETECTOR.inspect(text_file(tmp_path / "t.jsonl", "\n".join(lines)))
    assert list(table.verdict[1:]) == ["unreadable", "unknown"]
    table.to_csv(tmp_path / "out.csv")


@pytest.mark.parametrize("ends", [("mean,ERR,ERR", "sum,99,5"), ("x,[error],(null)", "mean,,")])
def test_a_faulty_first_or_last_row_is_scored(tmp_path, ends):
    lines = ["kind,s.u,s.v", ends[0], *["mean,1,5"] * 4, ends[1]]
    table = DETECTOR.inspect(text_file(tmp_path / "t.csv", "\n".join(lines)))
    assert list(table.verdict != "known") == [True, *[False] * 4, True]


@pytest.mark.parametrize("units", [",kg,m/s", ",[kg],(%)", ",-,-"])
def test_what_is_passed_over_is_counted(tmp_path, units):
    lines = ["kind,s.u,s.v", units, "mean,1,5", "", "kind,s.u,s.v", "sum,1,5", "Total,2,10"]
    counts = "1 empty row|1 repeated header|1 line of units|1 line of totals"
    with pytest.warns(OoditWarning, match=f"passing over (({counts})[,.] ){{4}}"):
        assert len(DETECTOR.inspect(text_file(tmp_path / "t.csv", "\n".join(lines)))) == 2


def test_long_ids_come_back_digit_for_digit(tmp_path):
    ids = pd.array([*range(10**18, 10**18 + 11), None], "Int64")
    detector = Detector(id="post").fit(TRAIN.assign(post=range(200)))
    NEW.assign(post=ids).to_parquet(tmp_path / "t.parquet")
    assert list(detector.inspect(tmp_path / "t.parquet").id[:11]) == list(ids[:11])


def test_the_sheet_is_chosen_remembered_and_can_be_changed(cli):
    with pd.ExcelWriter("book.xlsx") as writer:
        for name, frame in {"Old": gauges(300, 2), "Known": TRAIN, "New": NEW}.items():
            frame.to_excel(writer, sheet_name=name, index=False)
        writer.book["Old"].sheet_state = "hidden"
        writer.book.active = 1
    assert "Reading 'Known'; choose another with --sheet" in cli("fit book.xlsx -o m").err
    assert "fitted on 300" in cli("fit book.xlsx --sheet old --type kind=category -o m").out
    assert oodit.load("m").get_params()["types"] == {"kind": "category"}
    assert len(cli("score m book.xlsx").table) == 300
    assert len(cli("score m book.xlsx --sheet New").table) == 12
    cli("score m book.xlsx --sheet Nwe").refused("no sheet 'Nwe'", "'New'")
    cli("fit book.xlsx --type kind -o m").refused("COLUMN=TYPE")


def test_a_sheets_row_of_errors_keeps_its_place(tmp_path):
    book = openpyxl.Workbook()
    for row in [list(NEW), ["sum", 1, 5], ["#N/A", "#DIV/0!", "#DIV/0!"], ["sum", 1, 5]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert list(DETECTOR.inspect(tmp_path / "t.xlsx").verdict) == ["known", "unknown", "known"]


@pytest.mark.parametrize("write", ["to_csv", "to_parquet", "to_excel"])
def test_standard_input(cli, monkeypatch, write):
    DETECTOR.save("m")
    content = io.BytesIO()
    getattr(NEW, write)(content, index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.getvalue())))
    table = cli("score m -").table
    assert set(table.source) == {"<stdin>"}
    np.testing.assert_allclose(table.score, DETECTOR.outlier_score(NEW))


def wide_csv(folder):
    return text_file(folder / "t.csv", "\n".join([",".join(["1"] * 200_000)] * 3))


def long_line(folder):
    with gzip.open(folder / "t.csv.gz", "wb", compresslevel=1) as file:
        for _ in range(10):
            file.write(b"a" * LONGEST_LINE)
    return folder / "t.csv.gz"


def stray_cell(folder):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["AZ1048576"] = "x"
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


@pytest.mark.parametrize("build", [wide_csv, long_line, stray_cell])
def test_a_limit_is_checked_before_the_memory_is_spent(tmp_path, build):
    path = build(tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            Detector().fit(path)
        assert tracemalloc.get_traced_memory()[1] < 4 * LONGEST_LINE
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_keys_that_the_model_does_not_read_make_no_columns(tmp_path):
    records = [nested(NEW)[0] | {f"key{number}": 1} for number in range(25_000)]
    with pytest.warns(OoditWarning, match="and 24,992 more"):
        scores = DETECTOR.outlier_score(
            text_file(tmp_path / "t.jsonl", "\n".join(map(json.dumps, records)))
        )
    np.testing.assert_allclose(scores, DETECTOR.outlier_score(NEW[:1])[0], rtol=1e-5)


def test_a_sheet_of_an_ods_file_is_measured_before_it_is_opened(tmp_path):
    cell = "<t:table-cell><p>x</p></t:table-cell>"
    rows = [
        f"<t:table-row>{cell}</t:table-row>",
        '<t:table-row t:number-rows-repeated="999998"><t:table-cell/></t:table-row>',
        f'<t:table-row><t:table-cell t:number-columns-repeated="49"/>{cell}</t:table-row>',
    ]
    space = "urn:oasis:names:tc:opendocument:xmlns:table:1.0"
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("content.xml", f'<t:table xmlns:t="{space}">{"".join(rows)}</t:table>')
    with pytest.raises(InputError, match="49,999,998 empty cells"):
        Detector().fit(tmp_path / "t.ods")


def test_a_file_without_the_models_header_is_refused_though_it_has_no_rows(tmp_path):
    with pytest.raises(InputError, match="no header that names"):
        DETECTOR.inspect(text_file(tmp_path / "t.csv", "sum,1,5"))


def test_a_nested_object_can_be_ignored_and_a_null_one_is_a_gap_in_any_batch():
    assert list(Detector(ignore=["s"]).fit(nested(TRAIN)).info()["columns"]) == ["kind"]
    rows = [{"kind": "sum", "s": None}, nested(NEW)[0]]
    for form in (pd.DataFrame, pa.Table.from_pylist):
        assert DETECTOR.p_value(form(rows[:1]))[0] == DETECTOR.p_value(form(rows))[0] < 0.01


def test_a_part_without_an_ending_is_read_and_other_files_are_named(tmp_path):
    folder = parts(NEW, tmp_path)
    (folder / "part-3.parquet").rename(folder / "part-3")
    (folder / "more.csv").touch()
    with pytest.warns(OoditWarning, match=r"passing over the file 'more\.csv'"):
        assert len(DETECTOR.inspect(folder)) == 12


def test_a_record_with_a_list_inside_is_one_row_and_two_lists_are_in_doubt():
    with pytest.warns(OoditWarning, match="ignoring the column 'data'"):
        assert len(DETECTOR.inspect(nested(NEW)[0] | {"data": nested(NEW)})) == 1
    assert len(DETECTOR.inspect({"links": [{"to": "next"}], "rows": nested(NEW)})) == 12
    with pytest.raises(InputError, match="the keys 'train', 'test'"):
        Detector().fit({"train": nested(TRAIN), "test": nested(NEW)})


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["a.csv", "b.csv"], "'a.csv', 'b.csv'"), (["a.xlsx"], ""), ([], "no file")],
)
def test_an_archive_that_is_not_one_text_must_be_unpacked(tmp_path, names, cause):
    with pytest.raises(InputError, match=f"{cause}.*Unpack it"):
        DETECTOR.inspect(zipped(tmp_path, *names))


def test_a_pandas_series_is_one_row():
    assert DETECTOR.outlier_score(NEW.iloc[3]) == pytest.approx(DETECTOR.outlier_score(NEW)[3:4])
    numbers = NEW[["s.u", "s.v"]]
    detector = Detector(["raw:knn"]).fit(TRAIN[["s.u", "s.v"]].to_numpy())
    assert detector.outlier_score(numbers.iloc[3]) == detector.outlier_score(numbers.to_numpy())[3]


@pytest.mark.parametrize("form", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_a_sparse_matrix_gives_the_arrays_result(form):
    counts = np.random.default_rng(0).poisson(0.5, (120, 30))
    found = Detector(["raw:knn"]).fit(form(counts[:100])).outlier_score(form(counts[100:]))
    expected = Detector(["raw:knn"]).fit(counts[:100]).outlier_score(counts[100:])
    np.testing.assert_array_equal(found, expected)


@pytest.mark.slow
def test_a_sparse_matrix_is_never_dense_as_a_whole():
    matrix = scipy.sparse.random_array((20_000, 20_000), density=0.001, rng=0, format="csr")
    with pytest.raises(InputError, match=r"20,000 x 20,000 values.*TruncatedSVD"):
        Detector().fit(matrix)
    detector = Detector(["raw:knn"]).fit(matrix[:30])
    tracemalloc.start()
    scores = detector.outlier_score(matrix[30:5030])  # 800 MB, if it were dense
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(scores).sum() == 5000
    assert peak < 300e6


def test_a_file_of_records_needs_each_key_that_every_training_record_had(tmp_path):
    renamed = NEW.rename(columns={"s.v": "s.w"}).to_json(orient="records", lines=True)
    path = text_file(tmp_path / "t.jsonl", renamed)
    with pytest.raises(InputError, match=r"lacks the column 's\.v'.*has the column 's\.w'"):
        DETECTOR.inspect(path)
    records = TRAIN.to_dict("records")
    for record in records[::2]:
        del record["s.v"]
    detector = Detector(["raw:knn"]).fit(records)
    with pytest.warns(OoditWarning):
        scores = detector.outlier_score(path)
    np.testing.assert_allclose(scores, detector.outlier_score(NEW.assign(**{"s.v": np.nan})))


def test_a_fault_in_a_json_file_is_named_by_its_line(tmp_path):
    with pytest.raises(InputError, match=r"t\.json is not valid JSON .*line 3"):
        DETECTOR.inspect(text_file(tmp_path / "t.json", '[\n{"kind": "sum"},\n// a note\n]'))
