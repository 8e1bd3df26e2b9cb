from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import birds, blobs, digits, sentences

import oodit

QUICK = {"views": "raw:knn"}


def copies(*arguments, **options):
    return oodit.scan(*arguments, **QUICK, **options).rows.duplicate_of.dropna().to_dict()


def test_copied_rows_name_the_first():
    table = birds(200)
    table = pd.concat([table, table.iloc[[5, 7, 5]]], ignore_index=True)
    table.loc[201, "island"] = f" {table.island[7].upper()}"
    assert copies(table) == {200: 5, 201: 7, 202: 5}


def test_a_set_that_was_copied_whole_keeps_every_row():
    X = blobs(50)[0]
    assert copies(np.tile(X, (2, 1))) == {50 + row: row for row in range(50)}


@pytest.mark.filterwarnings("ignore:Leaving out")
def test_natural_repeats_are_not_accused_unless_they_share_a_name():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {"age": random.integers(20, 60, 500), "sex": random.choice(["f", "m"], 500)}
    )
    assert people.duplicated().mean() > 0.8
    assert copies(people) == {}
    people["user_id"] = [f"u{number}" for number in random.permutation(9000)[:500]]
    people.loc[499] = people.loc[3]
    people.loc[498] = [70, "f", people.user_id[4]]
    people.loc[:1] = [[30, "f", ""]] * 2
    assert copies(people) == {499: 3}


def test_texts_match_whatever_their_case_and_punctuation():
    texts = list(dict.fromkeys(sentences(60)[0]))[:50]
    texts += ["It's 1.5 degrees", "its 1.5  Degrees!", "it's 15 degrees", "it's -15 degrees"]
    texts += ["C++", "C", "?", "!"]
    assert copies(texts) == {51: 50}


def test_a_resized_or_recompressed_photo_is_a_copy(tmp_path):
    random = np.random.default_rng(0)
    for number in range(40):
        coarse = Image.fromarray(random.integers(256, size=(8, 10, 3), dtype=np.uint8))
        coarse.resize((200, 160), Image.Resampling.BICUBIC).save(tmp_path / f"{number:02}.png")
    Image.open(tmp_path / "03.png").resize((90, 72)).save(tmp_path / "small.png")
    Image.open(tmp_path / "09.png").save(tmp_path / "z.jpg", quality=30)
    assert copies(tmp_path) == {40: "03.png", 41: "09.png"}


def test_a_frozen_camera_gives_copies_however_many():
    photos = np.random.default_rng(0).integers(256, size=(30, 20, 20), dtype=np.uint8)
    photos[20:] = photos[3]
    assert copies(photos) == dict.fromkeys(range(20, 30), 3)


def test_small_images_that_are_merely_alike_are_no_copies():
    assert len(copies(digits(images=True).train)) <= 2


def test_what_leaks_from_one_file_into_another(cli):
    train, test = birds(200), birds(50, seed=1)
    test.iloc[10:15] = train.iloc[:5]
    test.loc[20, "island"] = "Elsewhere"
    train.to_csv("train.csv", index=False)
    test.drop(columns="species").iloc[:, ::-1].to_parquet("test.parquet")
    outcome = cli("scan train.csv test.parquet --label species -o out.csv")
    assert "test.parquet shares 5 inputs with train.csv, which is 10.0% of it." in outcome.out
    rows = pd.read_csv("out.csv").dropna(subset="duplicate_of")
    assert (list(rows.id), list(rows.duplicate_of)) == (list(range(10, 15)), list(range(5)))
    assert set(rows.source) == {"test.parquet"}
    assert rows.reason.str.contains("in train.csv").all()


def test_sets_in_memory_are_known_by_their_keys():
    X = blobs(100)[0]
    leaks = oodit.scan(X[:60], others={"test": X[50:]}, **QUICK).to_dict()["leaks"]
    assert leaks == [{"from": "X", "into": "test", "n": 10, "share": 0.2}]


def test_sets_that_do_not_match_are_refused(cli):
    birds(30).to_csv("a.csv", index=False)
    birds(30).drop(columns="mass_g").to_csv("b.csv", index=False)
    Path("c.txt").write_text("one\ntwo\n")
    cli("scan a.csv b.csv").refused("b.csv lacks", "mass_g")
    cli("scan a.csv c.txt").refused("c.txt holds text")
    cli("scan a.csv a.csv").refused("named twice")
    with pytest.raises(oodit.InputError, match="shape"):
        oodit.scan(blobs(30)[0], others={"wide": blobs(30, width=7)[0]})
