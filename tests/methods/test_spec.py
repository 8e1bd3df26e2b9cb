import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodit import InputError
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.methods.spec import format_part, parse_part, split_view

RELEASED = sorted(Path(__file__).parents[1].glob("fixtures/format-1/*.oodit"))
names = st.from_regex(r"[a-z][a-z_]{0,8}", fullmatch=True)
values = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text("ab1 ,=:()/.'", max_size=12),
    st.lists(st.integers(1, 99) | st.just("pool"), max_size=4),
)


@given(names, st.dictionaries(names, values, max_size=4))
def test_a_written_spec_reads_back(name, options):
    spec = format_part(name, options)
    assert parse_part(spec) == (name, options)
    assert split_view(f"{spec}:{spec}") == (spec, spec)


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        (" knn ", {}),
        ("knn()", {}),
        ("knn( k = 3 , whiten=TRUE, )", {"k": 3, "whiten": True}),
        ("knn(max-reference=10,trust=1e-1)", {"max_reference": 10, "trust": 0.1}),
        ("knn(k=auto,metric=centred-cosine)", {"k": None, "metric": "centred-cosine"}),
        ("knn(widths=[16, pool],path='C:/a b/5')", {"widths": [16, "pool"], "path": "C:/a b/5"}),
        ('knn(name="7")', {"name": "7"}),
    ],
)
def test_specs_as_people_type_them(spec, options):
    assert parse_part(spec) == ("knn", options)


@pytest.mark.parametrize("spec", ["", "knn(", "knn(3)", "knn(k=)", "knn(k=1,k=2)", "knn(k='1)"])
def test_a_malformed_part_is_refused(spec):
    with pytest.raises(InputError, match=r"Cannot read|twice"):
        parse_part(spec)


@pytest.mark.parametrize("spec", ["raw", "raw:", ":knn", "raw:knn:kde", "raw knn"])
def test_a_view_needs_exactly_two_sides(spec):
    with pytest.raises(InputError, match="REPRESENTATION:SCORER"):
        split_view(spec)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_released_view_specs_still_parse(path):
    for view in json.loads(path.with_suffix(".json").read_text("utf-8"))["views"]:
        if not view.startswith(("module", "DistanceToMean")):
            representation, scorer = view.split(":")
            assert (
                f"{REPRESENTATIONS.build(representation).spec}:{SCORERS.build(scorer).spec}" == view
            )
