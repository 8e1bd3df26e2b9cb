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

    `likeliest` is each input's class if its label is hidden. Names such as cat and bat are alike by
    chance, so most of the inputs must also look like those of the other class.
    """
    sizes = np.bincount(labels[labels >= 0], minlength=len(names))
    found = {}
    for rare in np.argsort(sizes, kind="stable")[:_MOST_COMPARED].tolist():
        votes = np.bincount(likeliest[labels == rare], minlength=len(names))
        # One or two inputs may be hard ones, so their votes only choose among names.
        is_backed = (2 * votes > sizes[rare]) | (sizes[rare] <= 2)
        rivals = np.flatnonzero(is_backed & (sizes >= _COMMONER * sizes[rare]) & (sizes[rare] > 0))
        ranked = rivals[np.lexsort([-sizes[rivals], -votes[rivals]])][:_MOST_COMPARED].tolist()
        if alike := [rival for rival in ranked if _is_slip(str(names[rare]), str(names[rival]))]:
            found[rare] = alike[0]
    return found


def _is_slip(given: str, meant: str) -> bool:
    """They differ in case and punctuation, or by one letter, or by two that are swapped."""
    given, meant = (re.sub(r"[\s_.]|(?<=\w)-(?=\w)", "", fold(name)) for name in (given, meant))
    if re.findall(r"\d+", given) != re.findall(r"\d+", meant):  # another number is another class
        return False
    if given == meant or len(meant) < _SHORTEST:
        return given == meant
    start = _shared_start(given, meant)
    end = _shared_start(given[start:][::-1], meant[start:][::-1])
    first, second = given[start : len(given) - end], meant[start : len(meant) - end]
    return max(len(first), len(second)) == 1 or (len(first) == 2 and first == second[::-1])


def _shared_start(first: str, second: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
