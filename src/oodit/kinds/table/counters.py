"""Columns that only count rows or time. Later rows would all lie outside their known range.

A file that is sorted by a measurement looks much the same, so the evidence is taken in turn: do
later rows keep leaving the range of earlier ones, and if so, are the steps those of a counter or
of a sorted sample? Only where neither shows does the column's name decide.
"""

import itertools
import re

import numpy as np

from oodit.core import Array
from oodit.kinds.table.left_out import LeftOut
from oodit.sources.parsing.dates import read_dates

#: Fewer values than this rise or differ by chance too easily.
ENOUGH_VALUES = 10
#: Dates that span no longer say when the data was recorded, and nothing about any row.
_RECORDING_DAYS = 62

_ID_WORDS = {"id", "idx", "index", "uuid", "serial", "unnamed"}
_NUMBER_WORDS = {"number", "num", "no", "nr", "seq", "sequence", "counter"}
_PERIOD_WORDS = {"day", "week", "month", "quarter", "year", "batch", "lot", "run", "step", "cycle"}
_GROWING_NAME = re.compile(r"time|date|epoch|cumul|odometer|elapsed|\b(t|ts|at|cum|frame)$")
_MEASURE_NAME = re.compile(
    r"\b(price|cost|amount|fee|fare|salary|income|revenue|sales|value|age|weight|mass|height|"
    r"length|width|depth|size|area|volume|distance|score|rating|temp\w*|pressure|speed|quantity|"
    r"response|latency|duration|wait\w*)s?\b"
)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def is_named_as_id(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(words_of(name))


def is_named_as_time(name: str) -> bool:
    return _GROWING_NAME.search(" ".join(words_of(name))) is not None


def is_named_as_period(name: str) -> bool:
    return words_of(name)[-1] in _PERIOD_WORDS | {"period"}


def is_named_as_number(name: str) -> bool:
    return words_of(name)[-1] in _NUMBER_WORDS - {"counter"}


def is_named_as_birth(name: str) -> bool:
    return re.search(r"birth|\b(born|dob)\b", " ".join(words_of(name))) is not None


def is_epoch(values: Array) -> bool:
    """Whether these could be seconds or milliseconds since 1970."""
    return bool(len(values) > 0 and values.min() >= 1e9 and values.max() < 4e12)


def keeps_growing(values: Array) -> bool:
    """Whether later rows keep leaving the range of earlier ones, upwards or downwards."""
    if len(values) < ENOUGH_VALUES:
        return False
    return _keeps_rising(values) or _keeps_rising(-values)


def _keeps_rising(values: Array) -> bool:
    # Quantiles, because logs arrive a little out of order and hold a few wild values.
    cuts = np.arange(6) * len(values) // 5
    medians = [np.median(values[start:stop]) for start, stop in itertools.pairwise(cuts)]
    earlier = [np.quantile(values[:cut], 0.9) for cut in cuts[1:-1]]
    return bool(np.all(np.greater_equal(medians[1:], earlier)) and medians[-1] > medians[0])


def _is_in_order(values: Array) -> bool:
    """Nearly every change goes one way, though the values may start again now and then."""
    steps = np.diff(values)
    rising, falling = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    return bool(max(rising, falling) >= max(3, 4 * min(rising, falling)))


def _has_thin_tail(values: Array) -> bool:
    """A sample of a measurement thins out towards an end. A counter is even throughout."""
    shares = np.concatenate([[0.01], np.linspace(0.05, 0.95, 19), [0.99]])
    widths = np.diff(np.quantile(values, shares)) / np.diff(shares)
    usual = max(np.median(widths), widths[2:-2].mean())
    ends = (widths[:2], widths[:-3:-1])
    return any(outer > 2.5 * usual and inner > 1.4 * usual for outer, inner in ends)


def _has_regular_steps(values: Array) -> bool:
    """The gaps in a sorted sample vary at least as much as they are large."""
    steps = np.abs(np.diff(values))
    steps = steps[steps <= np.quantile(steps, 0.98)]
    return bool(steps.std() < (0.65 if len(steps) >= 40 else 0.4) * steps.mean())


def why_dates_count(days: Array) -> LeftOut | None:
    """The reason to leave out a column of dates, if there is one."""
    if len(days) < ENOUGH_VALUES:
        return None
    if keeps_growing(days) or _is_in_order(days):
        return LeftOut.GROWING_TIME
    is_unique = len(np.unique(days)) >= 0.95 * len(days) and np.any(days % 1)
    span = np.ptp(np.quantile(days, [0.01, 0.99]))
    return LeftOut.TIMESTAMP if is_unique or span <= _RECORDING_DAYS else None


def why_numbers_count(name: str, values: Array) -> LeftOut | None:
    """The reason to leave out a column of numbers, if there is one."""
    if len(values) > 2 and np.all(np.diff(values) == 1) and values[0] in (0, 1):
        return LeftOut.ROW_NUMBER
    if len(values) and np.all((values >= 19e6) & (values < 21e6)):
        days = read_dates(values, None)  # such as 20240131
        if np.isfinite(days).all() and (reason := why_dates_count(days)):
            return reason
    words = words_of(name)
    distinct = len(np.unique(values))
    is_whole = bool(np.all(values == np.round(values)))
    is_unique = distinct >= 0.95 * len(values)
    is_time = is_named_as_time(name)
    if keeps_growing(values) and _is_counter(words, values, is_whole):
        return LeftOut.GROWING_TIME if is_time else LeftOut.SERIAL
    if distinct < ENOUGH_VALUES:
        return None
    if is_time and is_epoch(values) and is_unique:
        return LeftOut.TIMESTAMP
    is_id = (is_named_as_id(name) and "index" not in words) or words[-1] in _NUMBER_WORDS
    if is_whole and is_id and distinct > len(values) / 5:
        return LeftOut.LIKE_ID
    is_consecutive = distinct >= 20 and np.ptp(values) < 1.5 * distinct
    return LeftOut.SERIAL if is_whole and is_unique and is_consecutive else None


def _is_counter(words: list[str], values: Array, is_whole: bool) -> bool:
    """For values that keep growing."""
    name = " ".join(words)
    if words[-1] in _NUMBER_WORDS | _PERIOD_WORDS | (_ID_WORDS - {"index"}) and is_whole:
        return len(np.unique(values)) >= 3
    is_measure = _MEASURE_NAME.search(name) and not re.search(r"cum|total|odometer", name)
    if len(np.unique(values)) < ENOUGH_VALUES or is_measure:
        return False
    if _has_regular_steps(values) and _is_in_order(values):
        return True
    if _has_thin_tail(values) and not is_epoch(values):
        return False
    if _GROWING_NAME.search(name):
        return True
    # A counter either began in this file or has come a long way. A measure lies in between.
    first = np.abs(values).min()
    is_like_counter = not 0.02 * np.ptp(values) < first < 2 * np.ptp(values)
    is_dense = len(np.unique(values)) > np.ptp(values) / 2
    return (is_whole or is_epoch(values)) and _is_in_order(values) and (is_like_counter or is_dense)


def why_names_count(name: str, keys: Array) -> LeftOut | None:
    """The reason to leave out a column of categories, given as their keys without the missing."""
    distinct, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    if len(keys) >= ENOUGH_VALUES and np.sum(counts == 1) > 0.7 * len(keys):
        return LeftOut.LIKE_ID
    if is_named_as_id(name) and len(distinct) > max(ENOUGH_VALUES, len(keys) / 5):
        return LeftOut.LIKE_ID
    is_code = len({len(key) for key in distinct}) == 1 and any(map(str.isdigit, distinct[0]))
    if is_code and len(distinct) >= len(keys) / 10 >= ENOUGH_VALUES and keeps_growing(places):
        return LeftOut.SERIAL
    # As in INV-00123 or 2024-W10: one pattern, whose digits count.
    if len({re.sub(r"\d+", "0", key) for key in distinct}) != 1 or len(distinct) < 3:
        return None
    digits = [[(len(run), run) for run in re.findall(r"\d+", key)] for key in distinct]
    ranks = np.argsort(sorted(range(len(digits)), key=digits.__getitem__))
    is_likely = len(distinct) >= 2 * ENOUGH_VALUES or words_of(name)[-1] in _PERIOD_WORDS
    return LeftOut.SERIAL if is_likely and keeps_growing(ranks[places]) else None


def finite(values: Array) -> Array:
    kept: Array = values[np.isfinite(values)].clip(-1e150, 1e150)  # so that they can be squared
    return kept


def is_in_order(values: Array) -> bool:
    values = finite(values)
    steps = np.diff(values)
    is_sorted = len(steps) > 0 and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.98
    return bool(is_sorted and len(np.unique(values)) >= ENOUGH_VALUES and keeps_growing(values))
