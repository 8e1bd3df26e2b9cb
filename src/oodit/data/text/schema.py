"""Inputs that are texts."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from oodit.arrays import Array
from oodit.data import limits
from oodit.data.batch import Batch, GraphBatch
from oodit.data.cells import is_missing
from oodit.data.previews import Preview, shortened
from oodit.data.roles import Roles, find_column
from oodit.data.schema import Features, Schema, Transform
from oodit.data.source import Records, Source
from oodit.data.text.shifts import shifted_texts
from oodit.errors import InputError
from oodit.numerics.backbones.base import Backbone, BackboneSpec
from oodit.numerics.graphs.builder import (
    Graph,
)

_HASHED_WIDTH = 512
_HASHED_CHARACTERS = 5000
_CHARACTERS_SHOWN = 240


@dataclass(eq=False)
class TextSchema(Schema):
    """`Batch.values` are hashed character trigrams, which let any representation read text."""

    kind = "text"
    usual_backbone = "sentence-transformers/all-MiniLM-L6-v2"

    #: Where the text is in a table, if the fit read one.
    column: str | None
    roles: Roles

    @classmethod
    def fit(cls, source: Source) -> Self:
        return cls(None, Roles())

    def describe(self) -> str:
        return "text" if self.column is None else f"text, from the column {self.column!r}"

    def blank(self) -> Array:
        return np.zeros((1, _HASHED_WIDTH), np.float32)

    def id_column(self) -> str | None:
        return self.roles.id

    def adapt(self, source: Source) -> Source:
        if source.holds != "table":
            return super().adapt(source)

        def chunks() -> Iterator[Records]:
            for chunk in source.chunks():
                only = next(iter(chunk.items)) if len(chunk.items) == 1 else "text"
                texts = chunk.items[find_column(chunk.items, self.column or only, source.title)]
                yield replace(self.roles.apply(chunk, source.title), items=list(texts))

        return replace(source, holds="text", chunks=chunks)

    def prepare(self, records: Records) -> Batch:
        from sklearn.feature_extraction.text import HashingVectorizer

        texts = [_clean(item) for item in records.items]
        too_long = f"the text is longer than the limit of {limits.TEXT_CHARACTERS:,} characters"
        problems = {row: too_long for row, text in enumerate(texts) if text is None}
        hasher = HashingVectorizer(
            analyzer="char_wb", ngram_range=(3, 3), n_features=_HASHED_WIDTH, dtype=np.float32
        )
        values = hasher.transform([(text or "")[:_HASHED_CHARACTERS] for text in texts]).toarray()
        batch = Batch.of(records.with_problems(problems), values, texts)
        batch.truncated = np.array([len(t) > _HASHED_CHARACTERS for t in batch.originals], bool)
        return batch

    def is_whole_set(self, item: Any) -> bool:
        if isinstance(item, str):
            return os.path.isfile(item)
        return isinstance(item, os.PathLike) or len(getattr(item, "shape", ())) in (1, 2)

    @classmethod
    def takes_backbone(cls, location: str) -> bool:
        return True

    @classmethod
    def open_backbone(cls, spec: BackboneSpec) -> Backbone:
        if spec.is_onnx:
            raise InputError(
                f"{spec.location}: text needs a tokenizer too. Pass a Hugging Face folder."
            )
        from oodit.numerics.backbones.hub_text import HubTextModel

        return HubTextModel(spec.location, spec.revision)

    @classmethod
    def check_transform(cls, transform: Transform | None) -> None:
        if transform is None:
            raise InputError("For text, give TorchModule a transform from a string to a tensor.")

    def previews(self, batch: Batch) -> list[Preview]:
        return [shortened(text, _CHARACTERS_SHOWN) for text in batch.originals]

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        shifted = shifted_texts(batch.originals, random)
        return {name: self.prepare(Records(texts)) for name, texts in shifted.items()}

    def graph_inputs(self, graph: Graph, features: Features | None) -> GraphBatch:
        raise InputError("Cannot export a model of text: ONNX holds no tokenizer.")


def _clean(item: Any) -> str | None:
    text = item if isinstance(item, str) else "" if is_missing(item) else str(item)
    if len(text) > limits.TEXT_CHARACTERS:
        return None
    # Half an emoji, which JSON can hold, is refused by tokenizers.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip().strip("\0")
