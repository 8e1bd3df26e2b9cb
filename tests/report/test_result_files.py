from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from bird_tables import NEW, TRAIN
from samples import blobs, photo, photo_folder

from oodit import Detector


def test_images_do_not_get_a_row_group_for_each_chunk(cli):
    Detector(["pca:knn"]).fit([photo(seed) for seed in range(200, 230)]).save("m")
    photo_folder(Path("new"), 100)
    assert cli("score m new -o out.parquet").code == 0
    written = pyarrow.parquet.read_metadata("out.parquet")
    assert (written.num_rows, written.num_row_groups) == (100, 1)


def test_ids_keep_their_type_beside_those_of_another_file(cli):
    frame = pd.DataFrame(blobs(99, 2)[0], columns=list("ab")).assign(key=np.arange(99) + 2**60)
    Detector(["raw:knn"], id="key").fit(frame).save("m")
    frame[:2].to_parquet("whole.parquet")
    frame[:1].assign(key=0.5).to_parquet("halves.parquet")
    lines = cli("score m whole.parquet halves.parquet").out.splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == [str(2**60), str(2**60 + 1), "0.5"]


@pytest.mark.slow
def test_a_formula_stays_text(cli):
    for name, frame in {"train": TRAIN, "new": NEW}.items():
        frame.assign(species="@" + frame.species, ring="=1+1").to_csv(f"{name}.csv", index=False)
    cli("fit train.csv --label species --id ring -o m")
    table = cli("score m new.csv").table
    assert set(table.id) == {"'=1+1"}
    assert set(table.prediction) == {"'@Adelie", "'@Chinstrap"}
