import numpy as np
import pandas as pd
from samples import blobs, bytes_kept

from oodit.kinds.table.cache import CachedTable
from oodit.sources.dispatch import open_source


def test_a_training_file_is_held_at_about_its_size(tmp_path):
    frame = pd.DataFrame(blobs(9000, 4)[0], columns=list("abcd"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    held, size = bytes_kept(lambda: CachedTable(open_source(tmp_path / "t.csv")))
    assert size < 1.6 * (tmp_path / "t.csv").stat().st_size
    np.testing.assert_array_equal(held["c"].astype(float), frame["c"])
