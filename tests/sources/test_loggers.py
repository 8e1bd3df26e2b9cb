"""What loggers and inverters write around their names is neither the names nor a row."""

import numpy as np
import pandas as pd
import pytest

from oodit import Detector

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "time": pd.date_range("2025-03-14", periods=70, freq="5min").strftime("%d.%m.%Y %H:%M"),
        "Volts": RANDOM.normal(230, 2, 70).round(1),
        "Power": RANDOM.normal(3, 0.3, 70).round(2),
    }
)
#: What stands above the rows.
HEADS = {
    "campbell.dat": """"TOA5","Roof","CR1000","1391","CR1000.Std.32","CPU:roof.CR1","1234","Five"
"time","Volts","Power"
"TS","unitless","kilowatts AC"
"","WVc","Smp"
""",
    "resaved.csv": "TOA5,Roof,CR1000\n\ntime,Volts,Power\nTS,unitless,kilowatts AC\n,,\n",
    "sma.csv": """sep=;
Version CSV1|Tool SE|Linebreaks CR/LF|Delimiter semicolon|Decimalpoint comma|Precision 3

;SN: 2100514862;SN: 2100514862
;SB 5000TL-20;SB 5000TL-20
;2100514862;2100514862
;Volts;Power
;Analog;Analog
dd.MM.yyyy HH:mm;V;kW
""",
    "fronius.csv": "time,Volts,Power\n[dd.MM.yyyy HH:mm],[V],[kW]\n",
    "station.csv": "Source,Latitude,Longitude\nRoof,59.9,10.7\ntime,Volts,Power\n,V,kW\n,Avg,Max\n",
    "notes.csv": "Plant,Roof,North\nOwner,Ann,Lee\n\ntime,Volts,Power\n,grid side,sum\n,V,kW\n",
    "long.csv": "".join(f"Setting {n}: on\n" for n in range(45)) + "time,Volts,Power\n",
    "two columns.csv": "Plant;Roof\nSerial;2100514862\nVolts;Power\nV;kW\n",
    "double spaced.csv": "time,Volts,Power\n\nlocal,grid side,sum of phases\n\n,V,kW\n\n",
}


def written(folder, name, rows):
    head = HEADS[name]
    marks = {"sep": ";", "decimal": ","} if "Volts;" in head else {}
    rows = rows.drop(columns="time") if name == "two columns.csv" else rows
    ending = "\n\n" if name == "double spaced.csv" else "\n"
    body = rows.to_csv(header=False, index=False, lineterminator=ending, **marks)
    (folder / name).write_text(head + body, "utf-16" if name == "sma.csv" else "utf-8")
    return folder / name


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("name", HEADS)
def test_an_export_gives_the_clean_result(name, tmp_path):
    clean = Detector(["raw:knn"]).fit(ROWS[:60])
    detector = Detector(["raw:knn"]).fit(written(tmp_path, name, ROWS[:60]))
    assert detector.info()["columns"] == {"Volts": "number", "Power": "number"}
    assert list(detector.info()["left_out"]) == ([] if name == "two columns.csv" else ["time"])
    found = detector.outlier_score(written(tmp_path, name, ROWS[60:]))
    np.testing.assert_allclose(found, clean.outlier_score(ROWS[60:]))


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("first", ["a,ERR,1\nb,OPEN,LOW", "a,,\n\nb,ERR,LOW", "\nb,ERR,ERR"])
@pytest.mark.parametrize("names", ["kind,Volts,Power", "m,V,W"])
def test_faulty_first_records_are_no_header(names, first, tmp_path):
    body = ROWS.assign(time=["a", "b"] * 35).to_csv(header=False, index=False)
    (tmp_path / "t.csv").write_text(f"{names}\n{first}\n{body}")
    assert list(Detector(["raw:knn"]).fit(tmp_path / "t.csv").info()["columns"]) == names.split(",")
