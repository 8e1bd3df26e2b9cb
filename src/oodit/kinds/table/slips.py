"""What went wrong as a table was put together: rows entered twice, and cells mistyped."""

import difflib
import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from oodit.core import Array, Reason, Source
from oodit.core.cells import as_text, fold, map_distinct, shortened
from oodit.kinds.table.columns.base import Column

#: A column names its rows if this share of its cells are distinct.
_DISTINCT = 0.5


def row_fingerprints(
    source: Source, used: Collection[str], others: Collection[str]
) -> Array | None:
    """Over the `used` columns, and those `others` that name their rows, such as an id. Without such
    a name, rows may be equal by nature."""
    if not others:
        return None
    pieces: dict[str, list[Array]] = {name: [] for name in others}
    for chunk in source.chunks():
        for name, found in pieces.items():
            found.append(_hashed(chunk.items[name]))
    columns = (np.concatenate(found) for found in pieces.values())
    naming = [cells for cells in columns if len(np.unique(cells)) >= _DISTINCT * len(cells)]
    if not naming:
        return None
    prints: Array = functools.reduce(lambda mixed, cells: mixed * np.uint64(31) + cells, naming)
    is_empty = np.all([cells == _hashed(np.array([""], object)) for cells in naming], axis=0)
    prints[is_empty] = np.flatnonzero(is_empty)
    # Only the few rows that share a name need their other cells compared.
    rows = np.flatnonzero(pd.Series(prints).duplicated(keep=False))
    start = 0
    for chunk in source.only(rows).chunks():
        here = rows[start : (start := start + len(chunk))]
        for name in used:
            prints[here] = prints[here] * np.uint64(31) + _hashed(chunk.items[name])
    return prints


def _hashed(cells: Array) -> Array:
    return np.asarray(pd.util.hash_array(map_distinct(cells, as_text, object)))


#: A word that fills this share of a column of measures is a mark, such as <0.5, and is meant.
_MARK_SHARE = 0.01
#: The right spelling is this many times as common, and shares this much of its characters.
_COMMONER, _ALIKE = 4, 0.75
#: Shorter names differ by one letter as a matter of course, as Iran and Iraq do.
_SHORTEST = 5
_MOST_COMMON, _MOST_RARE = 500, 5000


def stray_words(column: Column, cells: Array, rows: int) -> Iterator[tuple[int, Reason]]:
    """By place among `cells`, which are all those of the column that are not of its type."""
    texts = [as_text(cell) for cell in cells]
    counts = Counter(map(fold, texts))
    for place, text in enumerate(texts):
        if counts[fold(text)] < max(_MARK_SHARE * rows, 3):
            reason = f'{column.name} = "{shortened(text, 60)}" is not of the type {column.type}'
            yield place, Reason("cell", reason, column.name, text)


def misspellings(column: Column, codes: Array) -> Iterator[tuple[int, Reason]]:
    """By place among `codes`: rare categories that are spelt nearly like a common one."""
    names, codes = column.vocabulary, codes.astype(np.int64)
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    order = np.argsort(-counts, kind="stable").tolist()
    common = [c for c in order[:_MOST_COMMON] if counts[c] >= _COMMONER]
    common = [c for c in common if len(names[c]) >= _SHORTEST]
    using = Counter(word for code in common for word in set(_words(names[code])))
    found = {}
    for rare in order[::-1][:_MOST_RARE] if common else ():
        # North for South makes another name, if both words are in use. A slip makes a new word.
        own = rare in common
        if all(using[word] > own for word in _words(names[rare])):
            continue
        choices = {names[c]: c for c in common if counts[c] >= _COMMONER * counts[rare]}
        for name in difflib.get_close_matches(names[rare], choices, 3, _ALIKE):
            if rare not in found and _is_slip(names[rare], name):
                found[rare] = choices[name]
    for place in np.flatnonzero(np.isin(codes, list(found))).tolist():
        given, meant = (str(column.suggestion(c, 0)) for c in (codes[place], found[codes[place]]))
        shown = [shortened(text, 60) for text in (given, meant)]
        reason = f'{column.name} = "{shown[0]}", which looks like a misspelling of "{shown[1]}"'
        yield place, Reason("cell", reason, column.name, given, meant)


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", name)


def _is_slip(given: str, meant: str) -> bool:
    """Single characters differ here and there. Another digit makes another code."""
    if re.sub(r"\d+", "0", given) == re.sub(r"\d+", "0", meant):
        return False
    if len(given) == len(meant):
        wrong = [a != b for a, b in zip(given, meant, strict=True)]
        if not any(map(all, zip(wrong, wrong[1:], wrong[2:], strict=False))):
            return True
    steps = difflib.SequenceMatcher(None, given, meant, autojunk=False).get_opcodes()
    return all(max(b - a, d - c) == 1 for kind, a, b, c, d in steps if kind != "equal")
