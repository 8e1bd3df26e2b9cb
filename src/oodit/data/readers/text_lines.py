"""Text files: one input on each line."""

from collections.abc import Iterator

from oodit.data.readers.hints import File
from oodit.data.readers.text_decoding import open_lines
from oodit.data.source import TEXTS_PER_CHUNK, Records, in_blocks
from oodit.data.table_form import TableForm


def line_chunks(file: File) -> Iterator[Records]:
    form = TableForm(folder=file.path.parent)  # the lines may be the paths of images
    with open_lines(file) as lines:
        for block in in_blocks(lines, TEXTS_PER_CHUNK, len):
            yield Records([line.removesuffix("\n") for line in block], form=form)
