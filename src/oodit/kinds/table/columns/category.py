"""Columns of categories."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from oodit.core import Array, TableForm
from oodit.core.cells import MISSING_WORDS, TRUTH_WORDS, as_text, map_distinct, plain_form
from oodit.kinds.abilities import Variable
from oodit.kinds.table.columns.base import Column

#: The code of a category that the fit never met. An empty cell is the category "".
UNSEEN = -1
_OTHER_DECIMAL_MARK = str.maketrans(".,", ",.")


@dataclass(eq=False)
class CategoryColumn(Column):
    """Its values are places in `categories`."""

    type = "category"
    is_measure = False

    categories: list[str] = field(default_factory=list)
    #: Categories as the fit met them, trimmed and in lower case, where that is not their own form.
    spellings: list[str] = field(default_factory=list)
    #: Whether yes is true and no is false. Among countries, NO is Norway.
    has_truth_words: bool = True
    #: Words that are categories here, though they usually mark a gap: NA is also Namibia.
    literal_words: list[str] = field(default_factory=list)
    #: For each category that has capitals or the like, how the fit first saw it written.
    written: dict[str, str] = field(default_factory=dict)

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        return True

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        in_order = dict.fromkeys(map_distinct(cells, as_text, object))
        texts = set(in_order)
        named = {text for text in texts if text.lower() not in MISSING_WORDS}
        literal = {text.lower() for text in texts - named if _is_like_the_others(text, named)}
        column = cls(name, literal_words=sorted(literal))
        column.has_truth_words = all(plain_form(text) in TRUTH_WORDS for text in named)
        column._learn(list(in_order))
        return column

    def learn_more(self, pieces: Iterable[Array]) -> None:
        texts: dict[str, None] = {}
        for cells in pieces:
            texts |= dict.fromkeys(map_distinct(cells, as_text, object))
        self._learn(list(texts))

    def _learn(self, texts: list[str]) -> None:
        firsts = {self.key(text): text for text in reversed(texts)}
        self.categories = sorted({*self.categories, *firsts})
        spellings = {*self.spellings, *(text.lower() for text in texts)}
        self.spellings = sorted(spellings - set(self.categories))
        self.written = {k: text for k, text in firsts.items() if k and k != text} | self.written
        vars(self).pop("codes", None)

    def key(self, cell: Any) -> str:
        """The form under which a category is known; "" for a missing one."""
        text = plain_form(cell)
        if text in MISSING_WORDS:
            return text if text in self.literal_words else ""
        return TRUTH_WORDS.get(text, text) if self.has_truth_words else text

    @cached_property
    def codes(self) -> dict[str, int]:
        codes = {name: code for code, name in enumerate(self.categories)}
        if self.shown_type == "boolean":  # databases write booleans as 1 and 0
            codes |= {d: codes[w] for d, w in (("1", "true"), ("0", "false")) if w in codes}
        return codes

    def code(self, cell: Any) -> int:
        key = self.key(cell)
        if key not in self.codes and re.fullmatch(r"-?\d+[.,]\d+", key):
            key = self.key(key.translate(_OTHER_DECIMAL_MARK))
        return self.codes.get(key, UNSEEN)

    def read(self, cells: Array, form: TableForm) -> Array:
        return map_distinct(cells, self.code, np.float64)

    def suggestion(self, value: float, spread: float) -> str:
        key = self.categories[int(value)]
        return self.written.get(key, key)

    @property
    def shown_type(self) -> str:
        return "boolean" if set(self.categories) <= {"true", "false", ""} else self.type

    @property
    def vocabulary(self) -> list[str]:
        return self.categories

    @property
    def variable(self) -> Variable:
        return Variable(self.name, [self.written.get(key, key) for key in self.categories])


def _is_like_the_others(word: str, others: set[str]) -> bool:
    """As NA is among SE and DK, Na among Cl and Mg, or None among Mild and Severe."""
    if word == "-":
        return "+" in others
    if word.lower() not in ("na", "nat", "none") or word == "NaT":
        return False
    words = [other for other in others if other[0].isalpha() and other.lower() not in TRUTH_WORDS]
    alike = [other for other in words if _case(other) == _case(word)]
    if word.lower() != "none":
        alike = [other for other in alike if len(other) == len(word) and other.isalpha()]
    return len(alike) >= max(2, len(others) / 2)


def _case(text: str) -> tuple[bool, bool]:
    return text[0].isupper(), text.isupper()
