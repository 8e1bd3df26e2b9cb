import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodit.core.cells import WORD
from oodit.sources.parsing.dates import format_date, looks_like_date, order_evidence, read_dates

FORMS = {
    "%Y-%m-%d": None,
    "%Y/%m/%d": "day",
    "%d/%m/%Y": "day",
    "%d.%m.%Y": "day",
    "%m/%d/%Y": "month",
    "%d %b %Y": "month",
    "%B %d, %Y": "day",
}


def cells(*values):
    return np.array(values, object)


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)))
def test_a_date_is_its_days_since_1970_in_every_form(date):
    days = (date - datetime.date(1970, 1, 1)).days
    for form, order in FORMS.items():
        assert list(read_dates(cells(date.strftime(form), date), order)) == [days, days]
    assert format_date(days) == date.isoformat()


def test_times_offsets_gaps_and_words():
    found = read_dates(cells("1970-01-02T06:00Z", "1970-01-02 08:00+02:00", "NA", "soon"), None)
    np.testing.assert_array_equal(found, [1.25, 1.25, np.nan, WORD])
    assert format_date(1.25) == "1970-01-02 06:00:00"


@pytest.mark.parametrize(
    "cell", ["1.2.3", "192.168.1.1", "12", "3/4", "18.00.00", "may", 20240101, "junction-12"]
)
def test_what_is_no_date(cell):
    assert not looks_like_date(cell)


def test_the_order_of_day_and_month_comes_from_the_cells_that_show_it():
    assert (
        order_evidence(cells("03/04/2025", "25/04/2025", "26/04/2025", "04/27/2025")).order == "day"
    )
    assert order_evidence(cells("04/25/2025", "04/04/2025")).doubtful is None
    found = order_evidence(cells("03/04/2025", "2025-04-25"))
    assert (found.order, found.doubtful) == (None, "03/04/2025")


def test_named_zones():
    found = read_dates(
        cells("1970-01-02 07:00 CET", "1970-01-02 01:00 EST", "1970-01-02 1:00 XYZ"), None
    )
    np.testing.assert_array_equal(found, [1.25, 1.25, WORD])


def test_dates_that_were_saved_as_numbers():
    day = (datetime.date(2024, 1, 4) - datetime.date(1970, 1, 1)).days
    assert (
        list(read_dates(cells("45295", 20240104, day * 86_400, day * 86_400_000), None))
        == [day] * 4
    )


@pytest.mark.parametrize(
    "cell",
    [
        "Mon Mar 03 2025 10:00:00 GMT+0200 (Eastern European Standard Time)",
        "Mon Mar 03 2025 03:00:00 GMT-0500 (EST)",
        "Mon, 03 Mar 2025 08:00:00 GMT",
        "3/3/2025, 8:00:00\u202fAM",
        "2025-03-03 10:00 UTC+02:00",
        "2025-03-03 10:00:00GMT+2",
        "3 Mar 2025 1:30 PM UTC+5:30",
        "2025-03-03 13:30 GMT+530",
        "2025-03-03 09:00 CET+1",
        "2025-03-03 16:00:00 +0800 CST",
        "2025-03-03 05:00:00 -0300 ART",
        "2025-03-03T09:00:00+01:00[Europe/Paris]",
        "03/Mar/2025:10:00:00 +0200",
        "[03/Mar/2025:01:00:00 -0700]",
        "[Mon Mar 03 08:00:00.000000 2025]",
        "03/03/25,08:00:00",
        "03-Mar-25 08.00.00",
        "3 Mar 2025 10:00 AM +0200",
    ],
)
def test_every_spelling_of_an_instant(cell):
    assert format_date(read_dates(cells(cell), None)[0]) == "2025-03-03 08:00:00"


@pytest.mark.parametrize(
    ("day", "spellings"),
    [
        ("2006-02-01", ["Feb-06", "02/2006", "2-2006", "2006M02", "2006 FEB", "February 2006"]),
        ("2006-02-01", ["2006-02", "2006/02", "2006m2", pd.Period("2006-02")]),
        ("1970-10-01", ["1970Q4", "1970-Q4", "1970 Q4", "Q4 1970", pd.Period("1970Q4")]),
        ("2024-12-30", ["2025-W01", "2025W01", "2025-W01-1", "2024-12-30/2025-01-05"]),
        ("2025-10-03", ["03-OCT-2025 00:00", "03-OCT-25 00:00"]),
        ("2020-12-31", ["2020-W53-4"]),
    ],
)
def test_a_period_is_its_first_day(day, spellings):
    assert list(map(format_date, read_dates(cells(*spellings), None))) == [day] * len(spellings)


@pytest.mark.parametrize("cell", ["2021-W53", "13/2006", "2006Q5", "31/02/20", "24/13/2020"])
def test_a_day_that_no_calendar_has(cell):
    assert read_dates(cells(cell), "day")[0] == WORD
