import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodit.core import TableForm
from oodit.core.cells import WORD
from oodit.sources.parsing.numbers import NumberFormat, read_numbers, shown_mark


def cells(*values):
    return np.array(values, object)


@given(st.floats(-1e9, 1e9))
def test_numbers_survive_their_local_spelling(value):
    english = f"{value:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    spellings = cells(english, f"${english}", german, german.replace(".", "\u00a0") + " €")
    np.testing.assert_array_equal(read_numbers(spellings), float(f"{value:.2f}"))


@pytest.mark.parametrize(
    ("cell", "value"),
    [("(12.5)", -12.5), ("12.5-", -12.5), ("1'234.5", 1234.5), ("1,23,456", 123456), ("1e3", 1000)],
)
def test_the_ways_of_accountants(cell, value):
    assert read_numbers(cells(cell))[0] == value


@pytest.mark.parametrize("cell", ["1_2", "inf", "1e999", 10**400, "1.2.3", "0" * 16_000 + "x"])
def test_what_is_no_number_alone_or_among_numbers(cell):
    assert read_numbers(cells(cell))[0] == read_numbers(cells(cell, "1", "2"))[0] == WORD


def test_one_stray_cell_does_not_settle_many_doubtful_ones():
    doubtful = [f"1,{number:03}" for number in range(1, 60)]
    assert shown_mark([*doubtful, "5,1"]) is None
    assert shown_mark([*doubtful, "5,1", "5,2", "7,25"]) == ","


def test_a_doubtful_cell_is_read_by_the_fit_and_by_its_kind_of_file():
    litres = NumberFormat(decimal=".", delimiter=",", known_range=[0.5, 2])
    euros = NumberFormat(decimal=".", delimiter=",", known_range=[900, 3000])
    assert litres.read(cells("1.234"), TableForm(","))[0] == 1.234
    assert litres.read(cells("1,234", "1.234"), TableForm(";")).tolist() == [1.234, 1.234]
    assert euros.read(cells("1.234"), TableForm(";"))[0] == 1234
