"""The table that the tests of tables share, and ways to change it."""

import numpy as np
import pandas as pd
from samples import birds

TRAIN, NEW = birds(300), birds(40, seed=1)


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
