import datetime

import numpy as np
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


@pytest.mark.parametrize("cell", ["1.2.3", "192.168.1.1", "12", "3/4", "18.00.00", "may", 20240101])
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
