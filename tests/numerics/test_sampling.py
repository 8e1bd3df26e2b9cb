import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodit import InputError
from oodit.numerics import sampling

seeds = st.integers(0, 99)
groupings = st.lists(st.integers(0, 12), min_size=2, max_size=80).filter(lambda g: len(set(g)) > 1)


def assert_groups_are_whole(pieces, groups):
    assert sorted(np.concatenate(pieces)) == list(range(len(groups)))
    assert sum(len(set(groups[piece])) for piece in pieces) == len(set(groups))


@given(st.integers(3, 500), seeds)
def test_a_split_has_the_sizes_asked_for(rows, seed):
    pieces = sampling.split(rows, None, seed, rows // 3, rows // 5)
    assert [len(piece) for piece in pieces] == [rows // 3, rows // 5, rows - rows // 3 - rows // 5]
    assert sorted(np.concatenate(pieces)) == list(range(rows))


@given(groupings, seeds, st.integers(0, 90), st.integers(0, 90))
def test_no_group_straddles_a_split_and_training_is_never_empty(groups, seed, first, second):
    pieces = sampling.split(len(groups), np.array(groups), seed, first, second)
    assert_groups_are_whole(pieces, np.array(groups))
    assert len(pieces[2])


@given(groupings, seeds)
def test_no_group_straddles_two_folds(groups, seed):
    folds = sampling.folds(len(groups), np.array(groups), seed, 20)
    assert_groups_are_whole(folds, np.array(groups))
    assert len(folds) > 1


def test_every_row_is_as_likely_to_be_held_out():
    held = [sampling.split(10, None, seed, 2, 0)[0] for seed in range(2000)]
    np.testing.assert_allclose(np.bincount(np.concatenate(held)) / 2000, 0.2, atol=0.03)


def test_one_group_is_refused():
    with pytest.raises(InputError, match="at least 2 groups"):
        sampling.folds(9, np.zeros(9), 0, 5)
