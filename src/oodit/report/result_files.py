"""Writing the result table as CSV, Parquet or JSON Lines, a piece at a time."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from oodit.data.cells import as_text, map_distinct
from oodit.errors import InputError
from oodit.files import replacing
from oodit.pipeline.model import Model
from oodit.pipeline.results import COLUMNS

SUFFIXES = (".csv", ".parquet", ".jsonl")
_NUMBERS = ("p_value", "score", "aleatoric", "epistemic")
_OF_ANY_TYPE = ("id", "prediction", "expected", "nearest")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]\d+)?")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot tell how to write {path}. End its name in {', '.join(SUFFIXES)}.")


def write_results(tables: Iterable[pd.DataFrame], path: Path, numbered: bool, model: Model) -> None:
    """`numbered` says that every id is a row number."""
    with replacing(path) as temporary:
        if path.suffix.lower() == ".parquet":
            _write_parquet(tables, temporary, numbered, model)
            return
        with temporary.open("w", encoding="utf-8", newline="") as file:
            (write_csv if path.suffix.lower() == ".csv" else _write_json_lines)(tables, file)


def write_csv(tables: Iterable[pd.DataFrame], file: TextIO) -> None:
    header: str = ",".join(COLUMNS) + "\n"
    for table in tables:
        texts = (name for name in COLUMNS if table[name].dtype.kind not in "iuf")
        inert = {name: map_distinct(table[name].to_numpy(), _inert, object) for name in texts}
        # The header waits for the first piece, so that a refusal leaves the output empty.
        file.write(
            header + table.assign(**inert).to_csv(header=False, index=False, lineterminator="\n")
        )
        header = ""
    file.write(header)


def _inert(cell: Any) -> str:
    """A spreadsheet would run a cell such as =1+1. After an apostrophe it stays text."""
    text = cell if isinstance(cell, str) else as_text(cell)
    text = f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text
    return text.replace("\r\n", "\n").replace("\r", "\n")  # a bare \r would not be quoted


def _write_json_lines(tables: Iterable[pd.DataFrame], file: TextIO) -> None:
    for table in tables:
        # pandas' own writer rounds floats.
        for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
            record = dict(zip(COLUMNS, row, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")


def _write_parquet(
    tables: Iterable[pd.DataFrame], path: Path, numbered: bool, model: Model
) -> None:
    import pyarrow
    import pyarrow.parquet

    types = dict.fromkeys(COLUMNS, pyarrow.string()) | dict.fromkeys(_NUMBERS, pyarrow.float64())
    types["episode"] = pyarrow.int64()
    if numbered:
        types["id"] = pyarrow.int64()
    if model.known_inputs is not None and model.known_inputs.are_numbered:
        types["nearest"] = pyarrow.int64()
    if len({type(name) for name in model.class_names}) == 1:
        types["prediction"] = pyarrow.array(model.class_names).type
    schema = pyarrow.schema(types)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for table in tables:
            mixed = (name for name in _OF_ANY_TYPE if types[name] == pyarrow.string())
            texts = {
                name: table[name].map(as_text, na_action="ignore").astype(object) for name in mixed
            }
            writer.write_table(pyarrow.Table.from_pandas(table.assign(**texts), schema, False))
