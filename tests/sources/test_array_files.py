import numpy as np
import pytest
from samples import blobs


@pytest.mark.slow
def test_array_files_in_any_layout_and_in_many_chunks(cli, model):
    many = blobs(17_000, seed=3)[0]
    np.save("f.npy", np.asfortranarray(many.astype(">f8")))
    np.savez_compressed("only.npz", many)
    expected = model.outlier_score(many)
    for name in ("f.npy", "only.npz"):
        table = model.inspect(name)
        np.testing.assert_allclose(table.score, expected)
        assert list(table.id) == list(range(17_000))
