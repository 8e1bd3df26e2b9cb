"""Lines that are parsed in bulk must give what they give one by one."""

import warnings

import numpy as np
import pandas as pd
import pytest
from samples import birds

from oodit import Detector
from oodit.sources.csv_blocks import PlainLines

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
COLUMNS = ["island", "bill_mm", "wing_mm", "mass_g", "site"]
ODD_LINES = [
    "Biscoe,,190.5,3700,007",
    "Biscoe,NA,190.5,3700,007",
    "Biscoe,nan,inf,3700,007",
    "Biscoe,4e1,+190.5,1e20,7",
    "Biscoe,4_0,0x10,3700 ,007",
    " Biscoe, 40,190.5,3700, 007",
    '"Biscoe","40,5",190.5,3700,007',
    '"Bis\ncoe",40,190.5,3700,007',
    "Biscoe,40,190.5",
    "Biscoe,40,190.5,3700,007,more",
    "Biscoe,,,,007",
    ",,,,",
    "",
    ",".join(COLUMNS),
    "Total,40,190.5,3700,",
    "Total,40,190.5,3700," + "\n" * 40,
]


@pytest.fixture(scope="module")
def detector():
    return Detector(["raw:knn", "quantiles:extremes"]).fit(birds(200)[COLUMNS])


def both_ways(detector, path, monkeypatch):
    """Each way's table and warnings, and how many rows were parsed in bulk."""
    parse, counts, found = PlainLines.parse, [], []

    def counting(self, lines):
        parsed = parse(self, lines)
        counts.append(0 if parsed is None else len(lines))
        return parsed

    monkeypatch.setattr("oodit.sources.csv_file.rows_per_chunk", lambda values: 50)
    for way in (counting, lambda *given: None):
        monkeypatch.setattr(PlainLines, "parse", way)
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            found.append((detector.inspect(path), [str(each.message) for each in said]))
    pd.testing.assert_frame_equal(found[0][0], found[1][0], rtol=1e-9)
    assert found[0][1] == found[1][1]
    return found[0][0], sum(counts)


@pytest.mark.parametrize("place", [320, 501])
@pytest.mark.parametrize("line", ODD_LINES)
def test_an_odd_line_among_plain_ones(detector, line, place, tmp_path, monkeypatch):
    lines = birds(500, seed=1)[COLUMNS].to_csv(index=False).splitlines()
    lines.insert(place, line)
    (tmp_path / "new.csv").write_text("\n".join(lines) + "\n", "utf-8")
    assert both_ways(detector, tmp_path / "new.csv", monkeypatch)[1] >= 150


@pytest.mark.parametrize(("delimiter", "ending"), [(",", "\r\n"), ("\t", "\n"), (",", "\r")])
def test_a_long_file_scores_as_its_frame_does(detector, delimiter, ending, tmp_path, monkeypatch):
    table = birds(700, seed=1)
    table.to_csv(tmp_path / "new.csv", index=False, sep=delimiter, lineterminator=ending)
    results, in_bulk = both_ways(detector, tmp_path / "new.csv", monkeypatch)
    assert in_bulk > 400
    np.testing.assert_allclose(results.score, detector.outlier_score(table))
