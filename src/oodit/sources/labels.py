"""Labels and groups, from wherever they come, as numbers from 0."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from oodit import stores
from oodit.core import Array, Records, Source
from oodit.core.cells import as_text, category, is_missing, map_distinct
from oodit.errors import InputError, warn
from oodit.sources.array_files import open_array_file
from oodit.sources.dispatch import no_such_data, open_source
from oodit.sources.file import open_lines
from oodit.sources.files import found_file
from oodit.sources.measured_labels import are_measurements, refuse_measurements
from oodit.sources.memory import as_numpy
from oodit.sources.roles import find_column

NO_LABEL = "(no label)"
#: In place of a class number: a label that is none of the model's classes, and no label at all.
FOREIGN, UNLABELLED = -1, -2
_LABEL_FILE = re.compile(r"\.(txt|csv|tsv|dat|np[yz]|gz|idx\d?|parquet|xlsx?|jsonl?)$|ubyte$", re.I)
_OUTLIER_NAME = re.compile(r"outliers?|anomal\w*|abnormal|ood|novel(ty)?|defect\w*|fraud\w*")
_OUTLIER_SHARE = 0.25


def names_column(given: Any, of_frame: bool = False) -> bool:
    """Whether labels or groups were given as a column's name, rather than as values or a file."""
    is_name = isinstance(given, str) and not os.path.isfile(given)
    return is_name and (of_frame or not _LABEL_FILE.search(given))


class LabelReader:
    """Gives each chunk its labels: from a column, a sequence or a file, or else its own."""

    def __init__(self, given: Any, sources: Sequence[Source]) -> None:
        self._column, self._waiting = given if names_column(given) else None, None
        if given is not None and self._column is None:
            self._waiting = read_labels(given, sum(each.counted() for each in sources), "labels")

    @property
    def is_sequence(self) -> bool:
        """Then one process must give it every chunk, in order."""
        return self._waiting is not None

    def take(self, records: Records, title: str) -> Array | None:
        if self._waiting is not None:
            labels, self._waiting = np.split(self._waiting, [len(records)])
            return labels
        if self._column is None:
            return records.labels
        if records.table is None:
            raise InputError(f"{title} is no table, so it has no column {self._column!r}.")
        return records.table[find_column(records.table, self._column, title)]


def class_numbers(labels: Array, names: Sequence[Any]) -> Array:
    """Each label's place among a model's classes, or `FOREIGN`, or `UNLABELLED`."""
    places = {category(name): place for place, name in enumerate(names) if category(name)}
    # "none" and "na" are fair names for a class.
    places |= {as_text(name): place for place, name in enumerate(names)} | {"": UNLABELLED}

    def number(label: Any) -> int:
        label = label.decode() if isinstance(label, bytes) else label
        return places.get(as_text(label), places.get(category(label), FOREIGN))

    codes, distinct = pd.factorize(labels)
    numbers: Array = np.array([*map(number, distinct), UNLABELLED])[codes]
    return numbers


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
    if (file := found_file(name)) is None:
        raise no_such_data(name)
    if stores.is_file(file.path) and (opened := open_array_file(file, member="y")) is not None:
        return opened[0].whole()
    if file.path.suffix.lower() in (".txt", ".csv", ".tsv", ".dat", ""):
        with open_lines(file) as text:
            lines = [line.strip() for line in text]
        return _one_on_each_line(lines, rows, name)
    tables = [chunk.items for chunk in open_source(name).chunks()]
    if not tables or not isinstance(tables[0], dict) or len(tables[0]) != 1:
        raise InputError(f"{name} must hold one column: a label for each input.")
    return np.concatenate([next(iter(table.values())) for table in tables])


def _one_on_each_line(lines: list[str], rows: int, name: str) -> Array:
    """A blank line among the labels is an input without one, unless the count shows otherwise."""
    filled = [line for line in lines if line]
    if len(filled) > 2 and all(re.match(r"\d*[,;\t]", line) for line in filled[1:]):
        raise InputError(f"{name} must hold one column: a label for each input.")
    up_to_last = lines[: max((place + 1 for place, line in enumerate(lines) if line), default=0)]
    for candidate in (up_to_last, lines, filled):
        # One line more is a header, unless it is a label like the others.
        has_header = len(candidate) == rows + 1 and candidate[0] not in candidate[1:]
        if has_header or len(candidate) == rows:
            return np.array([line.strip('"') for line in candidate[-rows:]], object)
    return np.array(filled, object)


def number_classes(labels: Array, column: str | None = None) -> tuple[Array, list[Any]] | None:
    """Each row's class number, and the names as they were given. None if these are no classes.

    scikit-learn passes a regression's target as `y`, whereas a `column` was named on purpose.
    """
    missing = map_distinct(labels, is_missing, bool) if labels.dtype.kind in "fO" else False
    if labels.dtype == object:  # "none" and "na" are fair names for a class
        missing = missing & map_distinct(labels, lambda cell: not as_text(cell), bool)
    present = ~np.broadcast_to(missing, labels.shape)
    if not present.any():
        return None
    if column is not None:
        refuse_measurements(labels[present], column)
    elif are_measurements(labels[present]):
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


def warn_of_outlier_class(codes: Array, names: list[Any]) -> None:
    """scikit-learn marks outliers with -1 among 1s, and PyOD with 1 among 0s."""
    texts = [category(name) for name in names]
    marks = {frozenset({"-1", "1"}): "-1", frozenset({"0", "1"}): "1"}
    mark = marks.get(frozenset(texts), "true" if "false" in texts else None)
    shares = np.bincount(codes) / len(codes)
    for name, text, share in zip(names, texts, shares, strict=True):
        if (text == mark and share <= _OUTLIER_SHARE) or _OUTLIER_NAME.fullmatch(text):
            warn(
                f"The class {name!r} ({share:.1%} of the inputs) is learnt as known, like any "
                "other. If that label marks outliers, leave those inputs out of the fit."
            )
            return


def _name(cell: Any) -> Any:
    """A value that JSON can hold."""
    plain = cell.item() if isinstance(cell, np.generic) else cell
    return plain if isinstance(plain, int | float) else as_text(plain)


def number_groups(groups: Array) -> Array:
    """A row without a group is a group of its own."""
    names = map_distinct(groups, category, object)
    codes: Array = pd.factorize(names)[0]
    return np.where(names == "", len(codes) + np.arange(len(codes)), codes)
