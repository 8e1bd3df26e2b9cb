"""CSV and TSV files."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from oodit.data import limits
from oodit.data.readers.header import records_under_header
from oodit.data.readers.text_decoding import open_text
from oodit.data.source import Records
from oodit.errors import InputError

_DELIMITERS = [",", ";", "\t", "|"]
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 60_000


def csv_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
    import clevercsv

    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARACTERS))
    with open_text(path, newline="") as text:
        lines = (line.replace("\0", "") for line in text)  # padding, from fixed-width exports
        head = list(itertools.islice(lines, _SNIFFED_LINES))
        sample = "".join(line for line in head if line.strip())[:_SNIFFED_CHARACTERS]
        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS) if sample else None
        delimiter = dialect.delimiter if dialect else ","
        # One column has no delimiter, yet its cells may be quoted: split on what cannot occur.
        reader = csv.reader(
            itertools.chain(head, lines),
            delimiter=delimiter or "\x1f",
            skipinitialspace=True,
            strict=bool(delimiter),
        )
        try:
            yield from records_under_header(
                reader, str(path), expected, "." if delimiter == "," else None
            )
        except csv.Error as error:
            raise InputError(
                f"{path}, line {reader.line_num}: {error}. Look there and above for a quote that "
                f"is not closed, or a cell of over {limits.TEXT_CHARACTERS:,} characters."
            ) from error
