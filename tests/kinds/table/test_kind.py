import json

import numpy as np
import pandas as pd
import polars
import pytest
from bird_tables import NEW, TRAIN, dated, first_row

from oodit import Detector, InputError, OoditWarning


@pytest.mark.slow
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


def test_columns_match_by_name(bird_detector):
    expected = bird_detector.outlier_score(NEW)
    for same in (
        NEW.iloc[:, ::-1].rename(columns=lambda n: f" {n.upper()} "),
        polars.from_pandas(NEW),
        NEW.convert_dtypes(),
    ):
        np.testing.assert_allclose(bird_detector.outlier_score(same), expected)
    with pytest.warns(OoditWarning, match="ignoring the column 'extra'"):
        np.testing.assert_allclose(bird_detector.outlier_score(NEW.assign(extra=1)), expected)
    with pytest.raises(InputError, match="lacks the column 'mass_g'"):
        bird_detector.inspect(NEW.drop(columns="mass_g"))


def test_a_label_passed_as_a_series_is_no_feature():
    assert "species" not in Detector().fit(TRAIN, TRAIN.species).info()["columns"]


@pytest.mark.parametrize("gap", ["", "NA", "?", None, np.nan, pd.NA])
def test_a_missing_cell_has_a_p_value(bird_detector, gap):
    assert (
        0 < first_row(bird_detector, bill_mm=gap, island=gap, hatched=gap, ringed=gap).p_value <= 1
    )


def test_cells_are_read_with_the_types_of_the_fit(bird_detector, tmp_path):
    plain = first_row(bird_detector, island="Biscoe", site="007", ringed=True).score
    assert first_row(bird_detector, island=" biscoe ", site=7, ringed="YES").score == plain
    NEW[:1].assign(island="Biscoe", site="007", ringed=1).to_csv(tmp_path / "one.csv", index=False)
    assert bird_detector.outlier_score(tmp_path / "one.csv")[0] == pytest.approx(plain)
    assert bird_detector.info()["columns"]["site"] == "category"


def test_an_ambiguous_form_is_read_as_at_the_fit_or_refused(bird_detector, tmp_path):
    one = NEW[:1].assign(hatched="03/04/2020")
    day_first = Detector().fit(dated(TRAIN, "%d/%m/%Y"), "species")
    assert day_first.outlier_score(one) == bird_detector.outlier_score(
        one.assign(hatched="2020-04-03")
    )
    with pytest.raises(InputError, match=r"'hatched'.*day or its month"):
        bird_detector.inspect(one)
    path = tmp_path / "t.csv"
    path.write_text("a;b\n" + "".join(f"{n % 7};1,{n * 37 % 900 + 100}\n" for n in range(40)))
    with pytest.raises(InputError, match=r"'b'.*thousands"):
        Detector().fit(path)


@pytest.mark.slow
def test_a_unit_after_each_number(bird_detector):
    weighed = Detector().fit(TRAIN.assign(mass_g=TRAIN.mass_g.map("{} g".format)), "species")
    for new in (NEW, NEW.assign(mass_g=NEW.mass_g.map("{} g".format))):
        np.testing.assert_allclose(weighed.outlier_score(new), bird_detector.outlier_score(NEW))
    assert "not a number" in first_row(weighed, mass_g="4 kg").reason


@pytest.mark.slow
def test_a_table_of_embeddings_gets_their_views():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 96)).round(2))
    assert "embeddings" in Detector().fit(wide).info()["views_chosen_for"]


def test_a_row_alone_is_read_as_in_a_large_frame(bird_detector):
    typed = NEW.astype({"island": "category", "mass_g": "Int64", "bill_mm": "float32"})
    alone = [bird_detector.outlier_score(typed[row : row + 1])[0] for row in range(5)]
    np.testing.assert_allclose(alone, bird_detector.outlier_score(NEW)[:5], rtol=1e-5)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 1e300])
def test_the_quick_way_for_plain_numbers_scores_as_the_careful_one(odd):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(210, 3)), columns=["a", "b", "c"])
    detector, new = Detector().fit(table[:200]), table[200:].copy()
    new.loc[209, "b"] = odd
    as_text = detector.outlier_score(new.map(repr).astype(object))
    alone = [detector.outlier_score(new[at : at + 1])[0] for at in range(10)]
    np.testing.assert_allclose(detector.outlier_score(new), as_text, rtol=1e-6)
    np.testing.assert_allclose(alone, as_text, rtol=1e-6)
    assert as_text.argmax() == 9
