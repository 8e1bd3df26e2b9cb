"""Which columns of a wide table are worth predicting, and from which others."""

import numpy as np

from oodit.core import Array
from oodit.numerics.geometry.scaling import Scaling

#: The screening compares at most this many axes, on this many rows.
_AXES, _ROWS = 2048, 1000
MOST_LEVELS = 16
_CLIP = 4
#: In a table of more columns than the first, each is predicted from as many as the second.
_FEW_COLUMNS, _PREDICTORS = 20, 6


def column_axes(cells: Array, is_category: Array, levels: int) -> tuple[Array, Array]:
    """Centred axes of about unit size, one for a number and one for each common category, and the
    column of each. Every column must vary."""
    blocks = [
        _indicators(column.astype(np.int64), levels) if category else _standardised(column)
        for column, category in zip(cells.T, is_category, strict=True)
    ]
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    axes = np.concatenate(blocks, axis=1, dtype=np.float32)
    return axes - axes.mean(axis=0), owners


def _standardised(column: Array) -> Array:
    present = np.isfinite(column)
    if not present.any():
        return np.zeros((len(column), 1))
    centre, scale = Scaling.fit(column[present, None])
    return np.where(present, (column - centre) / scale, 0).clip(-_CLIP, _CLIP)[:, None]


def _indicators(codes: Array, levels: int) -> Array:
    shares = np.bincount(codes) / len(codes)
    common = np.argsort(-shares, kind="stable")[: min(levels, np.count_nonzero(shares))]
    return np.asarray((codes[:, None] == common) / np.sqrt(shares[common] + 0.02))


def related_columns(cells: Array, is_category: Array, most: int) -> Array:
    """The columns that vary, or the `most` of them that go most closely with another."""
    finite = np.isfinite(cells)
    highest = cells.max(axis=0, where=finite, initial=-np.inf)
    varying = np.flatnonzero(highest > cells.min(axis=0, where=finite, initial=np.inf))
    if len(varying) <= most:
        return varying
    varying = varying[:_AXES]
    closest = _closeness(cells, is_category, varying).max(axis=1)
    return np.sort(varying[np.argsort(-closest, kind="stable")[:most]])


def predictors(cells: Array, is_category: Array, columns: Array) -> Array:
    """(columns, columns): whether the first is to be predicted from the second.

    Among many columns, random cuts would seldom try the one that matters.
    """
    others = ~np.eye(len(columns), dtype=bool)
    if len(columns) <= _FEW_COLUMNS:
        return others
    order = np.argsort(-_closeness(cells, is_category, columns), axis=1, kind="stable")
    return np.asarray(others & (order.argsort(axis=1) < _PREDICTORS))


def _closeness(cells: Array, is_category: Array, columns: Array) -> Array:
    """For each pair of these columns, the largest covariance of any two of their axes."""
    levels = int(np.clip(_AXES // len(columns), 1, MOST_LEVELS))
    sample = cells[:: -(-len(cells) // _ROWS), columns]
    axes, owners = column_axes(sample, is_category[columns], levels)
    starts = np.searchsorted(owners, np.arange(len(columns)))
    closeness: Array = np.abs(axes.T @ axes)
    for axis in (0, 1):
        closeness = np.maximum.reduceat(closeness, starts, axis=axis)
    np.fill_diagonal(closeness, 0)
    return closeness
