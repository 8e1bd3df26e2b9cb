import numpy as np
import pandas as pd
import pytest
from samples import blobs

from oodit import Detector, InputError, OoditWarning
from oodit.parts import Partition, Records, Source

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


def test_an_fdr_that_the_calibration_is_too_small_for_says_so():
    new = np.vstack([blobs(2000, seed=1)[0], np.full(6, 99)])
    with pytest.warns(OoditWarning, match="ranks can show no more"):
        table = Detector(["raw:knn"]).fit(X, calibration=NEW).inspect(new, fdr=0.05)
    assert "unknown" not in set(table.verdict)


@pytest.mark.parametrize("rate", [{}, {"alpha": 0.2}, {"fdr": 0.2}])
def test_the_batches_join_to_the_table_of_inspect(rate):
    detector = Detector(["raw:knn"]).fit(X, y)
    new = np.vstack([blobs(17_000, seed=1)[0], blobs(3000, seed=2)[0] + 3])
    tables = list(detector.inspect_batches(new, **rate))
    assert [len(table) for table in tables] == [8192, 8192, 3616]
    pd.testing.assert_frame_equal(pd.concat(tables), detector.inspect(new, **rate))


def test_a_batch_is_read_only_when_it_is_asked_for():
    read = []

    def chunks():
        for chunk in np.split(blobs(20_000, seed=1)[0], 4):
            read.append(len(chunk))
            yield Records(chunk)

    stream = (
        Detector(["raw:knn"]).fit(X).inspect_batches(Source("", "vectors", [Partition(chunks)]))
    )
    assert read == []
    assert len(next(stream)) == sum(read) == 5000


def test_a_bad_argument_is_refused_before_the_first_batch():
    detector = Detector(["raw:knn"]).fit(X)
    with pytest.raises(InputError, match="not both"):
        detector.inspect_batches(NEW, alpha=0.1, fdr=0.1)
    with pytest.raises(InputError, match="no file or folder"):
        detector.inspect_batches(NEW, "absent.npy")
    assert [table.shape[0] for table in detector.inspect_batches(NEW[:0])] == [0]
