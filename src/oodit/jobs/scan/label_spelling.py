"""Classes that exist only because another's name was mistyped."""

import re
from typing import Any

import numpy as np

from oodit.core import Array
from oodit.core.cells import fold

#: The right spelling is this many times as common.
_COMMONER = 4
#: Shorter names differ by one letter as a matter of course.
_SHORTEST = 3
_MOST_COMPARED = 1000


def misspelt_classes(names: list[Any], labels: Array, likeliest: Array) -> dict[int, int]:
    """From each such class to the one that was meant.

    `likeliest` is each input's class if its label is hidden, or -1 for an outlier. Names such as
    cat and bat are alike by chance, so most of the inputs must also look like the other class.
    """
    sizes = np.bincount(labels[labels >= 0], minlength=len(names))
    found = {}
    for rare in np.argsort(sizes, kind="stable")[:_MOST_COMPARED].tolist():
        own = likeliest[labels == rare]
        votes = np.bincount(own[own >= 0], minlength=len(names))
        # One or two inputs may be hard ones, so their votes only choose among names.
        is_backed = (2 * votes > sizes[rare]) | (sizes[rare] <= 2 and votes.any())
        rivals = np.flatnonzero(is_backed & (sizes >= _COMMONER * sizes[rare]) & (sizes[rare] > 0))
        ranked = rivals[np.lexsort([-sizes[rivals], -votes[rivals]])][:_MOST_COMPARED].tolist()
        if alike := [rival for rival in ranked if _is_slip(str(names[rare]), str(names[rival]))]:
            found[rare] = alike[0]
    return found


def _is_slip(given: str, meant: str) -> bool:
    """They differ in case and punctuation, by one letter, by two that are swapped, or in length."""
    codes = [re.findall(r"\d+|(?<=[\s_-])[^\W\d]$", fold(name)) for name in (given, meant)]
    if codes[0] != codes[1]:  # grade 2 is not grade 1, nor is type B type A
        return False
    given, meant = (re.sub(r"[\s_.]|(?<=\w)-(?=\w)", "", fold(name)) for name in (given, meant))
    if given == meant or len(meant) < _SHORTEST:
        return given == meant
    if len(given) >= _SHORTEST and meant.startswith(given):
        return True
    start = _shared_start(given, meant)
    end = _shared_start(given[start:][::-1], meant[start:][::-1])
    first, second = given[start : len(given) - end], meant[start : len(meant) - end]
    return max(len(first), len(second)) == 1 or (len(first) == 2 and first == second[::-1])


def _shared_start(first: str, second: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
