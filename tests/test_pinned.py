"""The whole way from a fit to a verdict gives what it gave: see `pinned.py`."""

import json

import pytest
from pinned import CASES, PINNED


def assert_same(found, expected, where):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where}.{key}")
    elif isinstance(expected[0], float):  # processors round otherwise
        assert found == pytest.approx(expected, rel=2e-3, abs=2e-3), where
    else:
        assert found == expected, where


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("name", CASES)
def test_results_are_as_pinned(name):
    assert_same(CASES[name](), json.loads(PINNED.read_text("utf-8"))[name], name)
