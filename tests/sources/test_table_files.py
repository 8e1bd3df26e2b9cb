import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bird_tables import NEW, TRAIN, dated, with_lines

from oodit import Detector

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
def test_a_file_as_users_save_it_gives_the_clean_result(bird_detector, name, tmp_path):
    FORMS[name](NEW, tmp_path / name)
    expected = bird_detector.outlier_score(NEW)
    np.testing.assert_allclose(bird_detector.outlier_score(tmp_path / name), expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(Unnamed|passing over)")
@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_users_save_it_gives_the_clean_model(bird_detector, name, tmp_path):
    expected = bird_detector.outlier_score(NEW)
    FORMS[name](TRAIN, tmp_path / name)
    np.testing.assert_allclose(
        Detector().fit(tmp_path / name, "species").outlier_score(NEW), expected
    )


def test_a_broken_line_is_one_unreadable_row(bird_detector, tmp_path):
    with_lines(NEW, tmp_path / "t.csv", lambda lines: [*lines[:3], lines[3] + ",stray", *lines[4:]])
    lines = NEW.to_json(orient="records", lines=True).splitlines()
    (tmp_path / "t.jsonl").write_text("\n".join([*lines[:2], lines[2][:30], *lines[3:]]))
    for name in ("t.csv", "t.jsonl"):
        table = bird_detector.inspect(tmp_path / name)
        assert (len(table), list(table.id[table.verdict == "unreadable"])) == (40, [2])


@pytest.mark.parametrize("place", [1, 3, 39, 40])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda line: line.replace('"', "").replace(",", ',"', 1),
            "quote in the row is not closed",
        ),
        (lambda line: line.rsplit(",", 3)[0], "cut short"),
    ],
)
def test_an_open_quote_or_a_cut_row_spoils_no_other(
    bird_detector, tmp_path, place, quoting, damage, cause
):
    lines = NEW.to_csv(index=False, quoting=quoting).splitlines()
    lines[place] = damage(lines[place])
    (tmp_path / "t.csv").write_text("\n".join(lines), "utf-8")
    table, expected = bird_detector.inspect(tmp_path / "t.csv"), bird_detector.outlier_score(NEW)
    expected[place - 1] = np.nan
    np.testing.assert_allclose(table.score, expected)
    assert cause in table.reason[place - 1]


def test_a_file_that_leaves_out_its_empty_ends_is_not_cut_short(bird_detector, tmp_path):
    rows = NEW[[*NEW.columns.drop("mass_g"), "mass_g"]].astype({"mass_g": float})
    rows.iloc[::3, -1] = np.nan
    with_lines(rows, tmp_path / "t.csv", lambda lines: [line.rstrip(",") for line in lines])
    with pytest.warns(UserWarning, match="count as empty"):
        found = bird_detector.outlier_score(tmp_path / "t.csv")
    np.testing.assert_allclose(found, bird_detector.outlier_score(rows))


def test_a_fit_names_the_line_that_it_leaves_out(cli):
    lines = [f"{n % 17},{n % 23}.5" for n in range(5000)]
    lines[10], lines[4000] = '3,"4\n"', '3,"4'  # the first is whole, and takes two lines
    Path("t.csv").write_text("\n".join(["Readings", "", "a,b", *lines]))
    assert "(line 4005: a quote in the row" in cli("fit t.csv --view raw:knn -o m").err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TRAIN.to_csv(index=False, header=False), "no header"),
        ("a,a\n1,2\n3,4\n", "two columns named 'a'"),
        ("a,b\n", "0 samples"),
        ("", "0 samples"),
        ('a,"b\n' + "1,2\n" * 70, "quote"),
        (",".join(f"c{n}" for n in range(20_001)), "limit is 20,000"),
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


def test_a_table_of_one_column(tmp_path):
    (tmp_path / "t.csv").write_text(
        "air temperature\n" + "".join(f"{20 + n * 37 % 50 / 10}\n" for n in range(50))
    )
    assert Detector().fit(tmp_path / "t.csv").info()["columns"] == {"air temperature": "number"}
