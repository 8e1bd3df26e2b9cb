"""Inputs that are texts."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from oodit.core import Array, Batch, Kind, Records, Source, TableForm, limits
from oodit.core.cells import NESTED, as_text, fold, is_missing, most_are, shortened, valid_text
from oodit.errors import InputError
from oodit.kinds.abilities import Preview, Previews, Slips, Transform
from oodit.kinds.content import ContentKind
from oodit.kinds.image.kind import ImageKind
from oodit.kinds.text.courtesies import without_courtesies
from oodit.numerics.backbones.base import Backbone, BackboneSpec, is_onnx
from oodit.options import Options
from oodit.sources.roles import Roles, find_column

_HASHED_WIDTH = 512
_HASHED_CHARACTERS = 5000
_CHARACTERS_SHOWN = 240
_WORDS_OF_FREE_TEXT = 4
_IN_NUMBER = re.compile(r"(?<=\d).\d|(?<!\w)-\d")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(eq=False)
class TextKind(ContentKind, Previews, Slips):
    """`Batch.values` are hashed character trigrams, which let any representation read text."""

    name = "text"
    quotable = True
    usual_backbone = "sentence-transformers/all-MiniLM-L6-v2"

    #: Whether `Batch.values` and `Batch.originals` lack each text's greeting and sign-off.
    skips_courtesies: bool = False

    @classmethod
    def infer(cls, source: Source, options: Options) -> tuple[Kind, Source]:
        if options.kind != cls.name and ImageKind.are_paths(source):
            return ImageKind.infer(ImageKind.from_paths(source), options)
        return super().infer(source, options)

    @classmethod
    def fit(cls, source: Source) -> Self:
        return cls(skips_courtesies=True)

    @classmethod
    def in_table(cls, column: str, roles: Roles) -> Self:
        return cls(skips_courtesies=True, column=column, roles=roles)

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        """Several words, in texts that are often new."""
        if not most_are(sample, lambda cell: isinstance(cell, str)):
            return False
        counts = Counter(fold(as_text(cell)[:500]) for cell in sample)
        once = sum(count == 1 for count in counts.values())
        is_wordy = np.mean([_word_count(text) for text in counts]) >= _WORDS_OF_FREE_TEXT
        return bool(is_wordy and len(sample) >= 10 and once > 0.1 * len(sample) + 1)

    def from_cells(self, records: Records) -> Records:
        return replace(records, items=list(records.items))

    def blank_cell(self) -> str:
        return ""

    def find_column(self, chunk: Records, title: str) -> str:
        columns = chunk.items
        only = next(iter(columns)) if len(columns) == 1 else "text"
        return find_column(columns, self.column or only, title)

    def json_schema(self) -> dict[str, Any]:
        return {"type": "string"}

    def batching_key(self, given: Any) -> Hashable | None:
        if isinstance(given, dict) and all(isinstance(cell, str) for cell in given.values()):
            return tuple(given)
        return "text" if isinstance(given, str) else None

    def describe(self) -> str:
        return f"text{self.from_column()}"

    def prepare(self, records: Records) -> Batch:
        from sklearn.feature_extraction.text import HashingVectorizer

        texts = [_clean(item) for item in records.items]
        too_long = f"the text is longer than the limit of {limits.TEXT_CHARACTERS:,} characters"
        problems = {row: too_long for row, text in enumerate(texts) if text is None}
        hasher = HashingVectorizer(
            analyzer="char_wb", ngram_range=(3, 3), n_features=_HASHED_WIDTH, dtype=np.float32
        )
        bare = [self.as_judged(text) if text else "" for text in texts]
        values = hasher.transform([text[:_HASHED_CHARACTERS] for text in bare]).toarray()
        batch = Batch.of(records.with_problems(problems), values, bare, as_given=texts)
        batch.truncated = np.array([len(t) > _HASHED_CHARACTERS for t in batch.originals], bool)
        return batch

    def is_whole_set(self, item: Any) -> bool:
        if isinstance(item, str):
            return os.path.isfile(item)
        return isinstance(item, os.PathLike) or len(getattr(item, "shape", ())) in (1, 2)

    @classmethod
    def open_backbone(cls, spec: BackboneSpec) -> Backbone:
        if is_onnx(spec.location):
            raise InputError(
                f"{spec.location}: text needs a tokenizer too. Pass a Hugging Face folder."
            )
        from oodit.numerics.backbones.hub_text import HubTextModel

        return HubTextModel(spec)

    @classmethod
    def check_transform(cls, transform: Transform | None) -> None:
        if transform is None:
            raise InputError("For text, give TorchModule a transform from a string to a tensor.")

    def previews(self, batch: Batch) -> list[Preview]:
        return [shortened(text, _CHARACTERS_SHOWN) for text in batch.own_originals]

    def in_full(self, batch: Batch) -> list[Preview]:
        return [shortened(text, 20 * _CHARACTERS_SHOWN) for text in batch.own_originals]

    def as_judged(self, quotation: str) -> str:
        return without_courtesies(quotation) if self.skips_courtesies else quotation

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        shifted = _shifted_texts(batch.originals, random)
        return {name: self.prepare(Records(texts)) for name, texts in shifted.items()}

    def fingerprints(self, source: Source) -> Array:
        chunks = self.adapt(source).chunks()
        words = ([_bare_words(_clean(item) or "") for item in chunk.items] for chunk in chunks)
        return np.concatenate([pd.util.hash_array(np.array(each, object)) for each in words])


def _word_count(text: str) -> float:
    """Chinese, Japanese and Thai put no spaces between words, which have about two characters."""
    return max(len(text.split()), len(_UNSPACED.findall(text)) / 2)


def _bare_words(text: str) -> str:
    """Without case, spacing and punctuation, other than the signs and marks of numbers."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    kept = (
        character
        for place, character in enumerate(folded)
        if unicodedata.category(character)[0] not in "PZC" or _IN_NUMBER.match(folded, place)
    )
    return "".join(kept) or folded


def _clean(item: Any) -> str | None:
    text = as_text(item) if isinstance(item, NESTED) else item
    if not isinstance(text, str):
        text = "" if is_missing(item) else str(item)
    if len(text) > limits.TEXT_CHARACTERS:
        return None
    return unicodedata.normalize("NFC", valid_text(text)).strip().strip("\0")


def _shifted_texts(texts: list[str], random: Generator) -> dict[str, list[str]]:
    words = " ".join(texts).split() or [""]
    mixed = [" ".join(random.choice(words, len(text.split()))) for text in texts]
    scrambled = [_scrambled_letters(text, random) for text in texts]
    return {"words from other texts": mixed, "letters scrambled": scrambled}


def _scrambled_letters(text: str, random: Generator) -> str:
    return " ".join("".join(random.permutation(list(word))) for word in text.split())
