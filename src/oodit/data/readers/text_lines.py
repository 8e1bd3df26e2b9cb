"""Text files: one input on each line."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from oodit.data.readers.text_decoding import open_text
from oodit.data.source import TEXTS_PER_CHUNK, Records, Source


def lines_source(name: str, path: Path) -> Source:
    def chunks() -> Iterator[Records]:
        with open_text(path) as lines:
            while block := list(itertools.islice(lines, TEXTS_PER_CHUNK)):
                yield Records([line.removesuffix("\n") for line in block])

    return Source(name, "text", chunks)
