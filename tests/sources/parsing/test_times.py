import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodit.core.cells import WORD
from oodit.sources.parsing.times import duration, format_duration, format_time, time_of_day


@given(st.integers(0, 86_399))
def test_a_time_is_its_seconds_since_midnight_in_every_form(seconds):
    time = (datetime.datetime(2020, 1, 1) + datetime.timedelta(seconds=seconds)).time()
    forms = [
        time,
        *map(time.strftime, ["%H:%M:%S", "%H.%M.%S", "%I:%M:%S %p"]),
        format_time(seconds),
    ]
    assert [time_of_day(form) for form in forms] == [seconds] * 5


@given(st.integers(-(10**6), 10**6))
def test_a_duration_is_its_seconds_as_python_and_pandas_write_it(seconds):
    span = datetime.timedelta(seconds=seconds)
    forms = [span, str(span), str(pd.Timedelta(span)), format_duration(abs(seconds) + 60)]
    assert [duration(form) for form in forms] == [seconds] * 3 + [abs(seconds) + 60]


@pytest.mark.parametrize("cell", ["1h 30m", "PT1H30M", "90 min", "1:30"])
def test_an_hour_and_a_half(cell):
    assert duration(cell) == 5400


@pytest.mark.parametrize("cell", ["25:00", "12:61", "12", "noon"])
def test_what_is_no_time(cell):
    assert time_of_day(cell) == WORD
