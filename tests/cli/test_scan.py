import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import birds, blobs, every_column, fixed_module, photo_folder, tiny_image_model
from spies import calls_to

import oodit


@pytest.fixture
def table(cli):
    table = birds(150).assign(name=[f"=b{row}" for row in range(150)])
    table.loc[7, "mass_g"] = -999
    table.loc[149] = table.loc[3]
    table.to_csv("birds.csv", index=False)
    with open("birds.csv", "a") as file:
        file.write("x," * 20 + "\n")
    return oodit.scan("birds.csv", label="species", id="name")


@pytest.mark.filterwarnings("ignore:.*unreadable")
def test_the_files_and_the_summary_give_what_python_does(cli, table):
    rows, before = table.rows, Path("birds.csv").read_bytes()
    assert list(rows.columns[:-4]) == list(oodit.Detector().fit(blobs(30)[0]).inspect([]).columns)
    assert (rows.verdict[7], rows.duplicate_of[149]) == ("unknown", "=b3")
    assert rows.verdict[150] == "unreadable"
    line = "scan birds.csv --label species --id name"
    assert json.loads(cli(line, "--json -o out.parquet").out) == table.to_dict()
    assert "mass_g = -999" in cli(line, "-o out.csv").out
    cli(line, "-o out.jsonl")
    written = [pd.read_parquet("out.parquet"), pd.read_json("out.jsonl", lines=True)]
    for each in [*written, pd.read_csv("out.csv")]:
        np.testing.assert_allclose(each.label_score, rows.label_score, atol=1e-9)
    assert written[0].duplicate_of[149] == "=b3"
    assert pd.read_csv("out.csv").duplicate_of[149] == "'=b3"
    cli(line, "-o birds.csv").refused("birds.csv")
    assert Path("birds.csv").read_bytes() == before


@pytest.mark.slow
def test_each_photo_is_embedded_once(tmp_path, monkeypatch):
    tiny_image_model(tmp_path / "network")
    folder = photo_folder(tmp_path / "photos", 40)
    Image.new("RGB", (48, 40), "lime").save(folder / "warm" / "z.png")
    calls = calls_to(monkeypatch, "pretrained", "encode")
    report = oodit.scan(folder, backbone=tmp_path / "network")
    assert report.rows.verdict[40] == "unknown"
    assert report.to_html().count("data:image/") >= 2
    assert sum(len(batch) for _, batch in calls) == 41


def test_every_type_of_column():
    table = every_column(60)
    table.loc[9, "note"] = "ЖЖЖ ЩЩЩ 🙂 ЮЮЮ"
    rows = oodit.scan(table, views="raw:knn", types={"note": "text", "picture": "image"}).rows
    assert (rows.score.idxmax(), rows.column[9]) == (9, "note")


def test_a_networks_predictions_are_not_taken_for_labels():
    rows = oodit.scan(blobs(100)[0], network=fixed_module()).rows
    assert rows.label.isna().all()
    assert rows.p_value.notna().all()


def test_too_few_inputs_are_refused():
    with pytest.raises(oodit.InputError, match="needs 20"):
        oodit.scan(blobs(10)[0])


def test_equal_inputs_give_no_finding():
    assert (
        repr(oodit.scan(np.ones((30, 3))))
        == "Nothing amiss: Among 30 inputs, the scan found no fault."
    )


def test_scoring_the_training_data_points_to_it(cli, model):
    assert "oodit scan" in cli("score m train.npz").err
