"""Labels and groups, from wherever they come, as numbers from 0."""

import os
from typing import Any

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.cells import as_text, category, is_missing, map_distinct
from oodit.data.readers.array_files import open_array_file
from oodit.data.readers.dispatch import existing_path, open_source
from oodit.data.readers.memory import as_numpy
from oodit.data.readers.text_decoding import open_text
from oodit.errors import InputError, warn

NO_LABEL = "(no label)"


def read_labels(given: Any, rows: int, what: str) -> Array:
    """One value for each row, from a sequence or a file. `what` is "labels" or "groups"."""
    if isinstance(given, str | os.PathLike):
        values, title = _label_file(os.fspath(given), rows), os.fspath(given)
    else:
        listed = isinstance(given, list | tuple) and any(isinstance(item, str) for item in given)
        values, title = np.asarray(as_numpy(given), object if listed else None), f"The {what}"
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and np.isin(values, (0, 1)).all() and np.all(values.sum(axis=1) == 1):
        values = values.argmax(axis=1)
    if values.shape != (rows,):
        found = f"{len(values):,}" if values.ndim == 1 else f"the shape {values.shape}"
        raise InputError(f"{title}: expected {rows:,} {what}, one for each input, but got {found}.")
    return values


def _label_file(name: str, rows: int) -> Array:
    path = existing_path(name)
    if path.is_file() and (opened := open_array_file(path, member="y")) is not None:
        return opened[0].whole()
    if path.suffix.lower() in (".txt", ".csv", ".tsv", ".dat", ""):
        with open_text(path) as text:
            lines = [line.strip().strip('"') for line in text if line.strip()]
        if len(lines) == rows or not any(mark in lines[0] for mark in ",;\t" if lines):
            return np.array(lines[len(lines) == rows + 1 :], object)  # one line more is a header
    tables = [chunk.items for chunk in open_source(name).chunks()]
    if not tables or not isinstance(tables[0], dict) or len(tables[0]) != 1:
        raise InputError(f"{name} must hold one column: a label for each input.")
    return np.concatenate([next(iter(table.values())) for table in tables])


def number_classes(labels: Array) -> tuple[Array, list[Any]] | None:
    """Each row's class number, and the names as they were given. None if these are no classes."""
    missing = map_distinct(labels, is_missing, bool) if labels.dtype.kind in "fO" else False
    if labels.dtype == object:  # "none" and "na" are fair names for a class
        missing = missing & map_distinct(labels, lambda cell: not as_text(cell), bool)
    present = ~np.broadcast_to(missing, labels.shape)
    if not present.any():
        return None
    if (
        labels.dtype.kind == "f"
        and np.any(labels[present] % 1)
        and len(set(labels)) > len(labels) / 2
    ):
        warn("The labels look like measurements rather than classes, so they are not used.")
        return None
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels)
    codes = np.zeros(len(labels), np.int64)
    cells = map_distinct(labels[present], _name, object)
    codes[present], distinct = pd.factorize(cells, sort=True)
    names = list(distinct)
    if not present.all():
        warn(f"{np.sum(~present):,} inputs have no label. They form the class {NO_LABEL!r}.")
        codes[~present] = len(names)
        names.append(NO_LABEL)
    return codes, names


def _name(cell: Any) -> Any:
    """A value that JSON can hold."""
    plain = cell.item() if isinstance(cell, np.generic) else cell
    return plain if isinstance(plain, int | float) else as_text(plain)


def number_groups(groups: Array) -> Array:
    """A row without a group is a group of its own."""
    names = map_distinct(groups, category, object)
    codes: Array = pd.factorize(names)[0]
    return np.where(names == "", len(codes) + np.arange(len(codes)), codes)
