"""Telling labels that measure something, as a price does, from the numbers of many classes."""

import re

import numpy as np

from oodit.core import Array
from oodit.core.cells import MOST
from oodit.errors import InputError
from oodit.sources.parsing.numbers import read_numbers

#: So few values may as well be classes, as ratings from 0.5 to 5 are.
_FEW = 20
_CLASS_NAME = re.compile(r"\b(class|code|id|category|group|type)s?$")
_MEASURE_NAME = re.compile(
    r"\b(price|cost|amount|fare|salary|income|revenue|sales|total|age|weight|mass|height|length|"
    r"distance|duration|temperature|count|quantity)s?\b"
)


def _numbers(labels: Array) -> tuple[Array, Array]:
    """The distinct ones and how often each occurs. There are none if many labels are words."""
    numbers = read_numbers(labels)
    finite = numbers[np.isfinite(numbers)]
    are_numbers = len(finite) >= MOST * np.sum(~np.isnan(numbers))
    return np.unique(finite if are_numbers else finite[:0], return_counts=True)


def are_measurements(labels: Array) -> bool:
    """Fractions, many of which occur once. Codes such as 250.01 recur."""
    values, counts = _numbers(labels if labels.dtype.kind == "f" else labels[:0])
    return _are_fractions(values, counts)


def _are_fractions(values: Array, counts: Array) -> bool:
    is_varied = len(values) > _FEW and np.mean(counts == 1) >= 0.1
    return bool(np.any(values % 1) and (is_varied or len(values) > counts.sum() / 2))


def refuse_measurements(labels: Array, column: str) -> None:
    """Numbered classes, however many, leave few numbers out or else are spread evenly."""
    values, counts = _numbers(labels)
    name = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", column).lower()
    if len(values) < 2 or _CLASS_NAME.search(name):
        return
    span, shares = np.ptp(values), np.cumsum(counts) / counts.sum()
    is_uneven = np.abs(shares - (values - values[0]) / span).max() > 0.15
    thins_out = is_uneven and span > 1.2 * len(values) and np.mean(counts == 1) >= 1 / 3
    is_measure = len(values) > _FEW and (thins_out or _MEASURE_NAME.search(name))
    if is_measure or _are_fractions(values, counts):
        raise InputError(
            f"The label {column!r} has {len(values):,} different numbers, from {values[0]:g} to "
            f"{values[-1]:g}, so it looks like a measurement rather than classes. Leave out "
            "--label (label= in Python) to judge it like any other column, or pass it to --ignore. "
            "If these are classes, give the column a name that ends in _class or _code."
        )
