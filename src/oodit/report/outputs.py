"""Where results go: to a file, to a folder of Parquet parts, or to a table in a database."""

import itertools
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from oodit import stores
from oodit.errors import InputError
from oodit.files import WHOLE, check_new_folder, check_output, staged_folder
from oodit.jobs.score.stream import ResultStream
from oodit.report import result_files
from oodit.sources.databases.address import rows_at

Output = str | os.PathLike[str]
#: A table has a few thousand rows, so a part has a million or two.
_TABLES_IN_A_PART = 256


def _is_folder(output: Output) -> bool:
    return isinstance(output, str) and output.endswith(("/", os.sep))


def shown(output: Output) -> str:
    if (rows := rows_at(output)) is None:
        return stores.shown(Path(output))
    from oodit.report.result_table import named

    return str(named(rows))


def check_results_output(output: Output, inputs: Iterable[Any] = ()) -> None:
    """Refuse, before any work, what cannot be written or is one of the inputs."""
    if (rows := rows_at(output)) is not None:
        from oodit.report.result_table import check_table, named

        target = named(rows)
        for read in filter(None, map(rows_at, inputs)):
            is_same = read.file == target.file if target.file else read.url == target.url
            if is_same and not read.query and read.table == target.table:
                raise InputError(f"The output {target} is also an input. Choose another output.")
        check_table(target)
    elif _is_folder(output):
        check_new_folder(Path(output))
    else:
        check_output(
            Path(output), [os.fspath(i) for i in inputs if isinstance(i, str | os.PathLike)]
        )
        result_files.check_suffix(Path(output))


def write_tables(
    tables: Iterable[pd.DataFrame], output: Output, examples: Mapping[str, Any]
) -> None:
    """The arguments are as for `write_results`."""
    if (rows := rows_at(output)) is not None:
        from oodit.report.result_table import named, write_table

        write_table(result_files.arrow_tables(tables, examples), named(rows))
    elif _is_folder(output):
        with staged_folder(Path(output)) as folder:
            rest = iter(tables)
            for number, first in enumerate(rest):
                some = itertools.chain([first], itertools.islice(rest, _TABLES_IN_A_PART - 1))
                _write_part(folder, examples, number, some)
            _mark_whole(folder)
    else:
        result_files.write_results(tables, Path(output), examples)


def write_stream(stream: ResultStream, output: Output) -> Counter[str]:
    """Gives the count of each verdict. An engine's workers write a folder's parts if they can."""
    model, counts = stream.model, Counter[str]()
    named = model.kind.id_column() is not None or any(source.named for source in stream.given)
    known = model.explaining.known_inputs
    has_numbers = known is not None and known.are_numbered
    examples = {"id": [0] * (not named), "nearest": [0] * has_numbers}
    examples["prediction"] = model.classes.names
    if _is_folder(output) and stream.is_decided_by_workers:
        with staged_folder(Path(output)) as folder:
            parts = stream.by_workers(partial(_write_part, folder, examples))
            if not parts:
                _write_part(folder, examples, 0, stream)
            _mark_whole(folder)
        return sum(parts, counts)
    write_tables(counting(stream, counts), output, examples)
    return counts


def counting(tables: Iterable[pd.DataFrame], counts: Counter[str]) -> Iterator[pd.DataFrame]:
    for table in tables:
        counts.update(table["verdict"].value_counts().to_dict())
        yield table


def _write_part(
    folder: Path, examples: Mapping[str, Any], number: int, tables: Iterable[pd.DataFrame]
) -> Counter[str]:
    """A worker that does a lost one's shard again writes over what that left."""
    part, counts = folder / f"part-{number:06}.parquet", Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        local = Path(scratch, part.name) if stores.is_remote(part) else part
        result_files.write_parquet(counting(tables, counts), local, examples)
        if local != part:
            stores.upload(local, part)
    return counts


def _mark_whole(folder: Path) -> None:
    if stores.is_remote(folder):
        stores.upload(Path(os.devnull), folder / WHOLE)
    else:
        (folder / WHOLE).touch()
