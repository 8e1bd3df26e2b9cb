"""Holding inputs out: at random where they are independent, and forward where they are in time."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.core import Array, Needs, Past, Round, Splits, Splitter, pick
from oodit.core.past import WARM_UP
from oodit.errors import InputError
from oodit.fitting.copies import are_copies, held_together
from oodit.fitting.rare_classes import rows_to_spare
from oodit.methods.scorers.neighbours import MAX_REFERENCE
from oodit.numerics import sampling

#: Cross-fitting stops once it has this many held-out scores, or only enough to set the fusion.
ENOUGH_SCORES, _ENOUGH_FOR_FUSION = 4000, 1000
#: In a series, this share of the rows comes before the first that is held out.
_FIRST_BLOCK = 0.4
_BLOCKS, _ENOUGH_IN_TIME, _STRETCHES = 5, 20_000, 10


def without(rows: Array, is_unwanted: Array | None) -> Array:
    """All the rows, if none would be left."""
    kept = rows if is_unwanted is None else rows[~is_unwanted[rows]]
    return kept if len(kept) else rows


@dataclass(frozen=True)
class RandomSplitter(Splitter):
    """Its arrays have a value for each training input."""

    #: The place of the input that each copies, or its own. They are held out together.
    originals: Array
    #: The user's, as numbers from 0.
    groups: Array | None
    labels: Array | None
    #: Whether it was picked to join a sample, and so must not calibrate.
    is_extra: Array
    seed: int

    def for_fit(self, needs: Needs, among: Array | None = None) -> Splits:
        rows = np.arange(len(self.originals)) if among is None else among
        groups = pick(held_together(self.originals, self.groups), rows)
        # Past the neighbour scorers' bound, holding inputs out costs them nothing.
        is_ample = needs.is_slow or len(rows) > MAX_REFERENCE * 1.25
        splits_once = needs.method == "split" or (needs.method == "auto" and is_ample)
        splits = (self._split if splits_once else self._cross)(rows, groups, needs)
        return splits._replace(grouped=self.groups is not None)

    def _split(self, rows: Array, groups: Array | None, needs: Needs) -> Splits:
        calibrating = _calibration_size(len(rows), needs.scores) if needs.scores else 0
        sizes = calibrating, _tuning_size(len(rows)) if needs.fuses else 0
        held, tuning, learnt = (
            rows[s] for s in sampling.split(len(rows), groups, self.seed, *sizes)
        )
        if groups is None:
            if len(tuning) and self.labels is not None:
                spared = rows_to_spare(self.labels, tuning, learnt, self.seed)
                tuning, learnt = np.union1d(tuning, spared), np.setdiff1d(learnt, spared)
            learnt = np.union1d(learnt, held[self.is_extra[held]])
        return Splits("split", learnt, [Round(learnt, without(held, self.is_extra))], tuning)

    def _cross(self, rows: Array, groups: Array | None, needs: Needs) -> Splits:
        enough = max(ENOUGH_SCORES, needs.scores) if needs.scores else _ENOUGH_FOR_FUSION
        if not needs.scores and not needs.fuses:
            return Splits("cross", rows, [])
        # A fold's model has less data than the final one, and so is timid. Small data needs more.
        folds = sampling.folds(len(rows), groups, self.seed, 20 if len(rows) <= 400 else 10)
        del folds[1 + np.searchsorted(np.cumsum([len(fold) for fold in folds]), enough) :]
        is_copy = are_copies(self.originals)
        rounds = [
            Round(np.delete(rows, fold), without(without(rows[fold], self.is_extra), is_copy))
            for fold in folds
        ]
        return Splits("cross", rows, rounds)

    def holdout(self, size: int) -> Round:
        groups = held_together(self.originals, self.groups)
        held, learnt = sampling.split(len(self.originals), groups, self.seed, size)
        return Round(learnt, held)

    def folds(self, count: int, originals: Array) -> list[Array]:
        return sampling.folds(
            len(originals), held_together(originals, self.groups), self.seed, count
        )

    def sequence(self) -> Array | None:
        return None if self.groups is None else np.argsort(self.groups, kind="stable")


def _calibration_size(rows: int, needed: int) -> int:
    """A fifth of small data and a tenth of large, up to 5,000; more if alpha needs it."""
    usual = max(min(math.ceil(rows / 5), 500), min(rows // 10, 5000))
    return max(usual, needed) if 2 * needed <= rows else usual


def _tuning_size(rows: int) -> int:
    """Inputs held out to put the views on one scale."""
    return min(max(rows // 10, min(rows // 5, 20)), 2000)


@dataclass(frozen=True)
class ForwardSplitter(Splitter):
    """Each block of the later rows of every series is scored by views of the rows before it."""

    in_runs = True

    #: For each row: how many rows of its series come before it, and how many that series has.
    before: Array
    lengths: Array
    #: The rows by their series, and within each by their time.
    order: Array
    seed: int

    @classmethod
    def of_series(cls, past: Past, seed: int) -> Self:
        before, lengths = past.progress()
        return cls(before, lengths, np.lexsort([past.times, past.series]), seed)

    @classmethod
    def of_times(cls, times: Array, seed: int) -> Self:
        order = np.argsort(times, kind="stable")
        return cls(np.argsort(order), np.full(len(order), len(order)), order, seed)

    def for_fit(self, needs: Needs) -> Splits:
        enough = max(_ENOUGH_IN_TIME, 2 * needs.scores)
        rounds = self._rounds(2 if needs.is_slow else _BLOCKS, enough)
        return Splits("forward", np.arange(len(self.order)), rounds)

    def holdout(self, size: int) -> Round:
        return self._rounds(2, 2 * len(self.order))[-1]

    def folds(self, count: int, originals: Array) -> list[Array]:
        stretches = held_together(originals, _STRETCHES * self.before // self.lengths)
        return sampling.folds(len(originals), stretches, self.seed, count)

    def sequence(self) -> Array:
        return self.order

    def _rounds(self, blocks: int, enough: int) -> list[Round]:
        """A gap lies before each block, because neighbours in time share their recent past."""
        before, lengths, rounds = self.before, self.lengths, []
        for start, stop in itertools.pairwise(np.linspace(_FIRST_BLOCK, 1, blocks + 1)):
            first = np.maximum(np.floor(start * lengths), 1)
            earlier = np.flatnonzero(before < first - np.minimum(first // 8, WARM_UP))
            block = np.flatnonzero((before >= first) & (before < np.floor(stop * lengths)))
            if len(block):
                block = block[np.argsort(before[block] / lengths[block], kind="stable")]
                drawn = sampling.sample_of(np.arange(len(block)), -(-enough // blocks), 0)
                rounds.append(Round(earlier, block[drawn]))
        if not rounds:
            raise InputError("No series has two rows, so nothing can be learnt of time.")
        return rounds
