"""Finding copies, and working out the offsets of classes and the weights of views."""

import numpy as np
import pytest

from oodit.fitting.copies import are_copies, find_copies, held_together
from oodit.fitting.rare_classes import fit_offsets
from oodit.fitting.view_weights import ViewWeights
from oodit.model.digests import row_digests
from oodit.parts import Batch

ROWS = np.random.default_rng(0).normal(size=(200, 3))


def copies_in(values):
    return find_copies(Batch(values), row_digests(values))


def kept(values):
    return values[copies_in(values).kept]


def test_copies_go_and_the_first_of_each_stays_in_order():
    np.testing.assert_array_equal(kept(np.tile(ROWS, (4, 1))), ROWS)
    np.testing.assert_array_equal(kept(ROWS), ROWS)


def test_a_copied_set_keeps_its_natural_repeats():
    natural = np.vstack([ROWS, np.zeros((30, 3))])
    np.testing.assert_array_equal(kept(np.tile(natural, (3, 1))), natural)
    assert not are_copies(copies_in(natural).originals).any()


def test_a_full_design_is_no_copied_set():
    design = np.array([(a, b) for a in range(6) for b in range(5)] * 4, float)
    assert len(kept(design)) == len(design)


def test_some_copies_stay_and_are_held_out_with_their_originals():
    copies = copies_in(np.vstack([ROWS, ROWS[:50]]))
    assert list(np.flatnonzero(are_copies(copies.originals))) == list(range(200, 250))
    groups = held_together(copies.originals, None)
    assert (len(set(groups)), list(groups[200:])) == (200, list(groups[:50]))
    joined = held_together(copies.originals, np.arange(250) // 2)
    assert (len(set(joined)), list(joined[200:])) == (100, list(joined[:50]))


def test_an_offset_matches_the_ninetieth_percentiles():
    common, rare = np.linspace(0, 10, 1001), np.linspace(20, 30, 11)
    nearest = np.repeat([0, 1], [1001, 11])
    assert list(fit_offsets(np.r_[common, rare], nearest, nearest)) == pytest.approx([0, 29 - 9])
    assert fit_offsets(np.r_[common, rare - 20], nearest, nearest) is None


def test_a_weight_is_the_best_error_over_the_views_own():
    hidden = np.array([False, False, True, True])
    scores = np.array([[0, 0, 9], [1, 2, 9], [2, 1, 0], [3, 3, 0]], float)
    weights = ViewWeights(np.full(3, np.nan), np.arange(4), [(hidden, scores)])
    assert list(weights.trust()) == pytest.approx([1, 0.03 / 0.28, 0.03 / 1.03])
    assert list(weights.trust(without=[1])) == pytest.approx([1, 1, 0.03 / 1.03])
