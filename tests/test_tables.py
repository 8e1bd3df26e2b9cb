import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import birds

from oodit import Detector, InputError, OoditWarning
from oodit.data import limits
from oodit.data.cells import read_numbers

TRAIN, NEW = birds(300), birds(40, seed=1)


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(TRAIN, "species")


def first_row(detector, **changes):
    """One changed row, checking that the rows after it keep their scores."""
    changed = NEW.astype(object)
    for name, value in changes.items():
        changed.loc[0, name] = value
    table = detector.inspect(changed)
    np.testing.assert_allclose(table.score[1:], detector.outlier_score(NEW)[1:])
    return table.iloc[0]


def with_lines(frame, path, edit):
    path.write_text("\n".join(edit(frame.to_csv(index=False).splitlines())) + "\n", "utf-8")


def dated(frame, form):
    return frame.assign(hatched=pd.to_datetime(frame.hatched).dt.strftime(form))


FORMS = {
    "plain.csv": lambda f, p: f.to_csv(p, index=False),
    "index.csv": lambda f, p: f.to_csv(p),
    "packed.csv.gz": lambda f, p: f.to_csv(p, index=False),
    "semicolons.csv": lambda f, p: f.to_csv(p, index=False, sep=";", decimal=","),
    "tabs.tsv": lambda f, p: f.to_csv(p, index=False, sep="\t"),
    "bom-crlf.CSV": lambda f, p: f.to_csv(
        p, index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "windows.csv": lambda f, p: f.to_csv(p, index=False, encoding="cp1252"),
    "utf-16.csv": lambda f, p: f.to_csv(p, index=False, encoding="utf-16", sep="\t"),
    "quoted.csv": lambda f, p: f.to_csv(p, index=False, quoting=csv.QUOTE_ALL),
    "title.csv": lambda f, p: with_lines(f, p, lambda lines: ["Survey, spring", "", *lines]),
    "empty-rows.csv": lambda f, p: with_lines(
        f, p, lambda lines: [*lines[:5], "", ",,,,,,,,", *lines[5:], ""]
    ),
    "padded.csv": lambda f, p: with_lines(
        f, p, lambda lines: [s.replace(",", " , ") + "," for s in lines]
    ),
    "units-row.csv": lambda f, p: with_lines(f, p, lambda s: [s[0], ",,mm,mm,g,,,,", *s[1:]]),
    "totals.csv": lambda f, p: with_lines(f, p, lambda s: [*s, "Total,,999,9999,99999,,,,"]),
    "nul.csv": lambda f, p: with_lines(
        f, p, lambda s: [line.replace("Biscoe", "Biscoe\0") for line in s[:9]] + s[9:]
    ),
    "thousands.csv": lambda f, p: f.assign(mass_g=f.mass_g.map("{:,}".format)).to_csv(
        p, index=False
    ),
    "day-first.csv": lambda f, p: dated(f, "%d/%m/%Y").to_csv(p, index=False),
    "month-names.csv": lambda f, p: dated(f, "%b %d, %Y").to_csv(p, index=False),
    "typed.parquet": lambda f, p: f.assign(hatched=pd.to_datetime(f.hatched)).to_parquet(p),
    "lines.jsonl": lambda f, p: f.to_json(p, orient="records", lines=True),
    "sheet.xlsx": lambda f, p: f.assign(hatched=pd.to_datetime(f.hatched)).to_excel(
        p, index=False, startrow=2, startcol=1
    ),
}


@pytest.mark.filterwarnings("ignore:.*(Unnamed|passing over)")
@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_users_save_it_gives_the_clean_result(detector, name, tmp_path):
    expected = detector.outlier_score(NEW)
    FORMS[name](NEW, tmp_path / name)
    np.testing.assert_allclose(detector.outlier_score(tmp_path / name), expected)
    FORMS[name](TRAIN, tmp_path / name)
    np.testing.assert_allclose(
        Detector().fit(tmp_path / name, "species").outlier_score(NEW), expected
    )


def test_the_fit_says_what_it_made_of_each_column(cli):
    rows = np.arange(300)
    TRAIN.assign(
        row=rows,
        ticket=5000 + 7 * rows,
        ring=[f"R-{n * 7919 % 10007}" for n in rows],
        seen_at=pd.date_range("2024-01-01", periods=300, freq="h"),
        remark=[f"found near rock {n} at low tide" for n in rows],
        blank="",
        nest=rows // 3,
    ).to_csv("train.csv", index=False)
    printed = cli("fit train.csv --label species --id ring --group nest --ignore SITE -o m").out
    info = json.loads(cli("info m --json").out)
    assert info["columns"] == {
        "island": "category",
        "bill_mm": "number",
        "wing_mm": "number",
        "mass_g": "number",
        "ringed": "boolean",
        "hatched": "date",
        "version": "number",
    }
    assert info["left_out"] == {
        "species": "the label",
        "ring": "the id",
        "nest": "the group",
        "site": "ignored",
        "row": "a row number",
        "ticket": "a serial number",
        "blank": "empty",
        "seen_at": "a timestamp that only grows",
        "remark": "free text",
    }
    assert "ticket (a serial" in printed
    later = NEW.drop(columns="species").assign(
        ring=[f"{n:04}" for n in range(40)], row=10**6, seen_at="2031-01-01"
    )
    later.to_csv("later.csv", index=False)
    outcome = cli("score m later.csv")
    assert outcome.out.splitlines()[1].startswith("0000,")
    assert (outcome.table.verdict == "unknown").mean() < 0.2
    assert "warning" not in outcome.err
    assert "ticket" in Detector(keep=["ticket"]).fit("train.csv").info()["columns"]


def test_columns_match_by_name(detector):
    expected = detector.outlier_score(NEW)
    for same in (
        NEW.iloc[:, ::-1].rename(columns=lambda n: f" {n.upper()} "),
        polars.from_pandas(NEW),
        NEW.convert_dtypes(),
    ):
        np.testing.assert_allclose(detector.outlier_score(same), expected)
    with pytest.warns(OoditWarning, match="ignoring the column 'extra'"):
        np.testing.assert_allclose(detector.outlier_score(NEW.assign(extra=1)), expected)
    with pytest.raises(InputError, match="lacks the column 'mass_g'"):
        detector.inspect(NEW.drop(columns="mass_g"))


def test_a_label_passed_as_a_series_is_no_feature():
    assert "species" not in Detector().fit(TRAIN, TRAIN.species).info()["columns"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {"mass_g": 3.7},
            f"mass_g = 3.7 (known: {TRAIN.mass_g.min():,} to {TRAIN.mass_g.max():,})",
        ),
        ({"version": 2}, "version = 2 (known: always 1)"),
        ({"island": "Atlantis"}, 'island = "Atlantis" (never seen'),
        ({"bill_mm": "broken"}, 'bill_mm = "broken" (not a number)'),
        ({"hatched": "1999-05-04"}, "hatched = 1999-05-04 (known: 2020-"),
        ({"wing_mm": 182, "mass_g": 5000}, "unusual combination: wing_mm = 182, mass_g = 5,000"),
    ],
)
def test_a_flagged_row_names_its_cause(detector, changes, reason):
    row = first_row(detector, **changes)
    assert row.verdict == "unknown"
    assert row.reason.startswith(reason)


@pytest.mark.parametrize("gap", ["", "NA", "?", None, np.nan, pd.NA])
def test_a_missing_cell_has_a_p_value(detector, gap):
    assert 0 < first_row(detector, bill_mm=gap, island=gap, hatched=gap, ringed=gap).p_value <= 1


def test_cells_are_read_with_the_types_of_the_fit(detector, tmp_path):
    plain = first_row(detector, island="Biscoe", site="007", ringed=True).score
    assert first_row(detector, island=" biscoe ", site=7, ringed="YES").score == plain
    NEW[:1].assign(island="Biscoe", site="007", ringed=1).to_csv(tmp_path / "one.csv", index=False)
    assert detector.outlier_score(tmp_path / "one.csv")[0] == pytest.approx(plain)
    assert detector.info()["columns"]["site"] == "category"


def test_an_ambiguous_form_is_read_as_at_the_fit_or_refused(detector, tmp_path):
    one = NEW[:1].assign(hatched="03/04/2020")
    day_first = Detector().fit(dated(TRAIN, "%d/%m/%Y"), "species")
    assert day_first.outlier_score(one) == detector.outlier_score(one.assign(hatched="2020-04-03"))
    with pytest.raises(InputError, match=r"'hatched'.*day or its month"):
        detector.inspect(one)
    path = tmp_path / "t.csv"
    path.write_text("a;b\n" + "".join(f"{n % 7};1,{n * 37 % 900 + 100}\n" for n in range(40)))
    with pytest.raises(InputError, match=r"'b'.*thousands"):
        Detector().fit(path)


@given(st.floats(-1e9, 1e9))
def test_numbers_survive_their_local_spelling(value):
    english = f"{value:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    for cells, mark in [
        ([english, f"${english}"], "."),
        ([german, german.replace(".", "\u00a0") + " €"], ","),
    ]:
        np.testing.assert_array_equal(
            read_numbers(np.array(cells, object), mark), float(f"{value:.2f}")
        )


def test_a_broken_line_is_one_unreadable_row(detector, tmp_path):
    with_lines(NEW, tmp_path / "t.csv", lambda lines: [*lines[:3], lines[3] + ",stray", *lines[4:]])
    lines = NEW.to_json(orient="records", lines=True).splitlines()
    (tmp_path / "t.jsonl").write_text("\n".join([*lines[:2], lines[2][:30], *lines[3:]]))
    for name in ("t.csv", "t.jsonl"):
        table = detector.inspect(tmp_path / name)
        assert (len(table), list(table.id[table.verdict == "unreadable"])) == (40, [2])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TRAIN.to_csv(index=False, header=False), "no header"),
        ("a,a\n1,2\n3,4\n", "two columns named 'a'"),
        ("a,b\n", "0 samples"),
        ("", "0 samples"),
        ("a,b\n" + "1,2\n" * 70 + '3,"4\n5,6\n', "quote"),
        (",".join(f"c{n}" for n in range(limits.TABLE_COLUMNS + 1)), "limit is 20,000"),
    ],
    ids=lambda text: text[:12],
)
def test_a_table_that_cannot_be_read_gets_a_clear_message(cli, content, cause):
    Path("t.csv").write_text(content, "utf-8")
    cli("fit t.csv -o m").refused("t.csv", cause)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.jsonl"])
def test_a_file_that_is_not_what_its_name_says(cli, name):
    Path(name).write_text("nonsense\nmore\n")
    cli("fit -o m", name).refused(name)


def test_a_unit_after_each_number(detector):
    weighed = Detector().fit(TRAIN.assign(mass_g=TRAIN.mass_g.map("{} g".format)), "species")
    for new in (NEW, NEW.assign(mass_g=NEW.mass_g.map("{} g".format))):
        np.testing.assert_allclose(weighed.outlier_score(new), detector.outlier_score(NEW))
    assert "not a number" in first_row(weighed, mass_g="4 kg").reason


def test_a_table_of_embeddings_gets_their_views():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 96)).round(2))
    assert "embeddings" in Detector().fit(wide).info()["views_chosen_for"]


def test_a_table_of_one_column(tmp_path):
    (tmp_path / "t.csv").write_text(
        "air temperature\n" + "".join(f"{20 + n * 37 % 50 / 10}\n" for n in range(50))
    )
    assert Detector().fit(tmp_path / "t.csv").info()["columns"] == {"air temperature": "number"}


def test_a_formula_stays_text(cli):
    for name, frame in {"train": TRAIN, "new": NEW}.items():
        frame.assign(species="@" + frame.species, ring="=1+1").to_csv(f"{name}.csv", index=False)
    cli("fit train.csv --label species --id ring -o m")
    table = cli("score m new.csv").table
    assert set(table.id) == {"'=1+1"}
    assert set(table.prediction) == {"'@Adelie", "'@Chinstrap"}


def test_a_row_alone_is_read_as_in_a_large_frame(detector):
    typed = NEW.astype({"island": "category", "mass_g": "Int64", "bill_mm": "float32"})
    alone = [detector.outlier_score(typed[row : row + 1])[0] for row in range(5)]
    np.testing.assert_allclose(alone, detector.outlier_score(NEW)[:5], rtol=1e-5)
