"""Vectors that are the cells of a table: lists, arrays, or either written as text."""

import re
from typing import Any

import numpy as np

from oodit.core import Array

_BRACKETED = re.compile(r"\s*[\[({](.*)[\])}]\s*", re.S)


def as_vector(cell: Any) -> Array | None:
    """None if the cell is no flat sequence of numbers."""
    if isinstance(cell, str):
        match = _BRACKETED.fullmatch(cell)
        cell = match[1].replace(",", " ").split() if match else None
    elif isinstance(cell, list | tuple | np.ndarray) and len(cell) and isinstance(cell[0], str):
        return None  # codes, even if they are written in digits
    try:
        vector = np.asarray(cell, np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return vector if vector.ndim == 1 else None


def usual_width(cells: Array) -> tuple[int, float]:
    """The commonest length of the vectors among the cells, and the share of cells that have it."""
    widths = [len(vector) for vector in map(as_vector, cells) if vector is not None]
    counts = np.bincount(widths, minlength=1)
    return int(counts.argmax()), float(counts.max() / max(len(cells), 1))


def stacked(cells: Array, width: int) -> tuple[Array, dict[int, str]]:
    """One row for each cell, and as `Records.problems` the cells that are no such vector."""
    rows, problems = np.zeros((len(cells), width)), {}
    for place, vector in enumerate(map(as_vector, cells)):
        if vector is None:
            problems[place] = "its cell holds no vector"
        elif len(vector) != width:
            problems[place] = f"its vector has {len(vector):,} values, not {width:,}"
        else:
            rows[place] = vector
    return rows, problems
