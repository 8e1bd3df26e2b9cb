"""Writing the result table as CSV, Parquet or JSON Lines, a piece at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from oodit import stores
from oodit.core.cells import as_text, map_distinct
from oodit.errors import InputError
from oodit.files import replacing

SUFFIXES = (".csv", ".parquet", ".jsonl")
_NUMBERS = ("p_value", "score", "aleatoric", "epistemic", "error_risk", "label_score")
_TEXTS = ("verdict", "reason", "source", "view", "column")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]\d+)?")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"Cannot tell how to write {stores.shown(path)}. End its name in "
            f"{', '.join(SUFFIXES)}, or for a folder of parts in /."
        )


def write_results(tables: Iterable[pd.DataFrame], path: Path, examples: Mapping[str, Any]) -> None:
    """There is at least one table. For a column of any type, such as `id`, `examples` may hold
    values that show its type. Parquet otherwise stores it as text."""
    with replacing(path) as temporary:
        if path.suffix.lower() == ".parquet":
            write_parquet(tables, temporary, examples)
            return
        with temporary.open("w", encoding="utf-8", newline="") as file:
            (write_csv if path.suffix.lower() == ".csv" else write_json_lines)(tables, file)


def write_csv(tables: Iterable[pd.DataFrame], file: TextIO) -> None:
    for place, table in enumerate(tables):
        texts = (name for name in table if table[name].dtype.kind not in "iuf")
        inert = {name: map_distinct(_cells(table[name]), _inert, object) for name in texts}
        file.write(table.assign(**inert).to_csv(header=not place, index=False, lineterminator="\n"))


def _cells(column: pd.Series) -> Any:
    """Most are missing, and as a text those are converted only once."""
    return column.to_numpy(object, na_value="") if column.dtype.kind == "O" else column.to_numpy()


def _inert(cell: Any) -> str:
    """A spreadsheet would run a cell such as =1+1. After an apostrophe it stays text."""
    text = cell if isinstance(cell, str) else as_text(cell)
    text = f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text
    return text.replace("\r\n", "\n").replace("\r", "\n")  # a bare \r would not be quoted


def write_json_lines(tables: Iterable[pd.DataFrame], file: TextIO) -> None:
    for table in tables:
        # pandas' own writer rounds floats.
        for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
            record = dict(zip(table.columns, row, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")


def write_parquet(tables: Iterable[pd.DataFrame], path: Path, examples: Mapping[str, Any]) -> None:
    import pyarrow.parquet

    converted = arrow_tables(tables, examples)
    first = next(converted)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in itertools.chain([first], converted):
            writer.write_table(table)


def arrow_tables(tables: Iterable[pd.DataFrame], examples: Mapping[str, Any]) -> Iterator[Any]:
    """All with one schema."""
    import pyarrow

    tables = iter(tables)
    first = next(tables)
    types = {name: pyarrow.float64() if name in _NUMBERS else pyarrow.string() for name in first}
    types["episode"] = pyarrow.int64()
    for name, values in examples.items():
        if len(set(map(type, values))) == 1 and isinstance(values[0], int | float):
            types[name] = pyarrow.array(values).type
    schema = pyarrow.schema(types)
    mixed = [name for name in first if types[name] == pyarrow.string() and name not in _TEXTS]
    for table in itertools.chain([first], tables):
        texts = {
            name: table[name].map(as_text, na_action="ignore").astype(object) for name in mixed
        }
        yield pyarrow.Table.from_pandas(table.assign(**texts), schema, False)
