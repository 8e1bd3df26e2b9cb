"""Fitting on a bounded sample of a very large training set.

The sample is drawn at random, so it calibrates as the whole set would. A few more inputs join it
for the fit alone: those of rare classes, and those with a value that would otherwise seem new.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Kind, Source, inputs_needed, runtime
from oodit.core.cells import as_text, map_distinct
from oodit.errors import without_warnings
from oodit.kinds.abilities import Columns, InTime
from oodit.methods.scorers.neighbours import MAX_REFERENCE, NeighbourScorer
from oodit.methods.view import ViewParts, are_slow

MOST_TRAINING = 100_000
#: For the patches of all the photos. At 50 kB a photo, they still fill the reference.
_MOST_PATCH_BYTES = 1_350_000_000
_MOST_EXTRA = 20_000
#: Each class keeps this many inputs, if it has them.
_RARE_CLASS = 100
#: Rows in time are drawn in runs, which share their past.
_RUN_IN_TIME = 500


class Sample(NamedTuple):
    #: Rising.
    rows: Array
    #: For each of those, whether it was picked rather than drawn. Such a row must not calibrate.
    is_extra: Array
    out_of: int

    @classmethod
    def drawn(cls, count: int, most: int, kind: Kind, seed: int) -> "Sample":
        run = _RUN_IN_TIME if isinstance(kind, InTime) else 1
        runs = np.random.default_rng(seed).choice(count // run, most // run, replace=False)
        rows = (np.sort(runs)[:, None] * run + np.arange(run)).ravel()
        return cls(rows, np.zeros(len(rows), bool), count)

    def with_notable(self, source: Source, kind: Kind, labels: Array | None) -> "Sample":
        """`labels` are those that the user gave beside the source."""
        with without_warnings():  # the reading that fits gives them
            pieces = list(_notable_rows(source, kind, labels, self.out_of))
        notable = np.concatenate([self.rows[:0], *pieces])
        picked = notable[~np.isin(notable, self.rows)][:_MOST_EXTRA]
        rows = np.union1d(self.rows, picked)
        return Sample(rows, np.isin(rows, picked), self.out_of)


def sample_size(views: Sequence[ViewParts], alpha: float, patch_bytes: int) -> int | None:
    """None if the user's views would learn more from every input."""
    searches = (view.scorer for view in views if isinstance(view.scorer, NeighbourScorer))
    if are_slow(views) or any(search.max_reference > MAX_REFERENCE for search in searches):
        return None
    return max(affordable(MOST_TRAINING, patch_bytes), 4 * inputs_needed(alpha))


def affordable(inputs: int, patch_bytes: int) -> int:
    """That many, or fewer if their patches would take too much memory."""
    return min(inputs, _MOST_PATCH_BYTES // max(patch_bytes, 1))


def _notable_rows(source: Source, kind: Kind, labels: Array | None, count: int) -> Iterator[Array]:
    firsts, of_class = Columns.of(kind).first_values(), defaultdict[str, list[int]](list)
    start = 0
    with runtime.progress(f"Sampling {source.name or 'the data'}", count) as advance:
        for records in kind.adapt(source).chunks():
            given = records.labels if labels is None else labels[start : start + len(records)]
            names = () if given is None else map_distinct(given, as_text, object)
            for row, name in enumerate(names):
                if len(of_class) <= _MOST_EXTRA and len(of_class[name]) <= _RARE_CLASS:
                    of_class[name].append(start + row)
            if firsts is not None and len(batch := kind.prepare(records)):
                yield start + batch.rows[firsts.among(batch.cells)]
            start += len(records)
            advance(len(records))
    # The smallest classes first, in case there is not room for all.
    for rows in sorted(of_class.values(), key=len):
        yield np.array(rows[:_RARE_CLASS], np.int64)
