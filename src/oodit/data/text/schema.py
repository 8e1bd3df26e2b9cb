"""Inputs that are texts."""

import itertools
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data import limits
from oodit.data.cells import is_missing
from oodit.data.readers.text_decoding import open_text
from oodit.data.roles import Roles, find_column
from oodit.data.schema import Prepared, Schema
from oodit.data.source import Records, Source

TEXTS_PER_CHUNK = 2048
_HASHED_WIDTH, _HASHED_CHARACTERS = 512, 5000


def lines_source(name: str, path: Path) -> Source:
    def chunks() -> Iterator[Records]:
        with open_text(path) as lines:
            while block := list(itertools.islice(lines, TEXTS_PER_CHUNK)):
                yield Records([line.removesuffix("\n") for line in block])

    return Source(name, "text", chunks)


@dataclass(eq=False)
class TextSchema(Schema):
    """`Batch.values` are hashed character trigrams, which let any representation read text."""

    kind = "text"

    #: Where the text is in a table, if the fit read one.
    column: str | None
    roles: Roles

    def describe(self) -> str:
        return "text" if self.column is None else f"text, from the column {self.column!r}"

    def blank(self) -> Array:
        return np.zeros((1, _HASHED_WIDTH), np.float32)

    def id_column(self) -> str | None:
        return self.roles.id

    def adapt(self, source: Source) -> Source:
        if source.kind != "table":
            return super().adapt(source)

        def chunks() -> Iterator[Records]:
            for chunk in source.chunks():
                only = next(iter(chunk.items)) if len(chunk.items) == 1 else "text"
                texts = chunk.items[find_column(chunk.items, self.column or only, source.title)]
                yield replace(self.roles.apply(chunk, source.title), items=list(texts))

        return replace(source, kind="text", chunks=chunks)

    def prepare(self, chunk: Records) -> Prepared:
        from sklearn.feature_extraction.text import HashingVectorizer

        texts = [_clean(item) for item in chunk.items]
        too_long = f"the text is longer than the limit of {limits.TEXT_CHARACTERS:,} characters"
        problems = {row: too_long for row, text in enumerate(texts) if text is None}
        hasher = HashingVectorizer(
            analyzer="char_wb", ngram_range=(3, 3), n_features=_HASHED_WIDTH, dtype=np.float32
        )
        values = hasher.transform([(text or "")[:_HASHED_CHARACTERS] for text in texts]).toarray()
        prepared = Prepared.of(chunk, values, texts, problems)
        prepared.truncated = np.array(
            [len(t) > _HASHED_CHARACTERS for t in prepared.batch.originals]
        )
        return prepared


def _clean(item: Any) -> str | None:
    text = item if isinstance(item, str) else "" if is_missing(item) else str(item)
    if len(text) > limits.TEXT_CHARACTERS:
        return None
    # Half an emoji, which JSON can hold, is refused by tokenizers.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip().strip("\0")
