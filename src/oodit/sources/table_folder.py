"""A folder of Parquet or Arrow files, of which not all need belong to its table."""

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from oodit import stores
from oodit.core import Partition, ReadPlan, Records, Source, runtime
from oodit.errors import InputError
from oodit.sources import delta_log
from oodit.sources.arrow_files import (
    ARROW_SUFFIXES,
    arrow_partitions,
    parquet_columns,
    parquet_partitions,
)
from oodit.sources.file import File
from oodit.sources.frames import is_opened
from oodit.sources.splits import training_parts

#: What these keep in a table's folder. Only their logs tell which of its files are current.
_LOGS = {"Delta": delta_log.LOG, "Iceberg": "metadata", "Hudi": ".hoodie"}
_HUB_CACHE = re.compile(r"cache-[0-9a-f]+(_\d+_of_\d+)?\.arrow")
_Cells = dict[str, str | None]


def table_folder_source(folder: File, parts: list[str], plan: ReadPlan) -> Source:
    """`parts` are relative paths."""
    root = stores.resolved(folder.path)
    while "=" in root.name:  # one partition of a table
        root = root.parent
    if stores.is_folder(root / delta_log.LOG):
        found = _delta_partitions(folder, root, plan)
    else:
        parts = training_parts(parts, folder.name) if plan.for_fit else parts
        _refuse_logged_tables(folder, root, parts)
        found = _alike_partitions(folder, _without_hub_leftovers(folder, parts), plan)
    return Source(folder.name, "table", found, path=folder.path)


def _refuse_logged_tables(folder: File, root: Path, parts: list[str]) -> None:
    inner = {folder.path / above for part in parts for above in Path(part).parents}
    places = sorted({root.parent if root.name == "data" else root, *inner})
    forms = runtime.in_threads(_logged_form, places, stores.requests_at_once(root))
    for place, form in zip(places, forms, strict=True):
        if form is not None:
            cure = "Pass that folder" if form == "Delta" else "Export its current rows"
            raise InputError(
                f"{folder.name} has files of the {form} table {stores.shown(place)}, among which "
                f"may be rows that were deleted or replaced. {cure}."
            )


def _logged_form(place: Path) -> str | None:
    for form, log in _LOGS.items():
        if stores.is_folder(place / log):
            names = stores.files_under(place / log)
            if form != "Iceberg" or any(name.endswith(".metadata.json") for name in names):
                return form
    return None


def _without_hub_leftovers(folder: File, parts: list[str]) -> list[str]:
    """Beside a Hugging Face dataset lie the results of `map`, and the files of earlier saves."""
    saved = {}
    for inside in {os.path.dirname(part) for part in parts if part.endswith(".arrow")}:
        if stores.is_file(state := folder.path / inside / "state.json"):
            with folder.naming_damage(ValueError, KeyError):
                files = json.loads(stores.content(state))["_data_files"]
                saved[inside] = [os.path.join(inside, file["filename"]) for file in files]
    others = [part for part in parts if os.path.dirname(part) not in saved]
    kept = [part for part in others if not _HUB_CACHE.fullmatch(os.path.basename(part))]
    return kept + [part for files in saved.values() for part in files]


def _partitions(
    folder: File, parts: dict[str, _Cells], plan: ReadPlan
) -> list[tuple[str, Partition]]:
    """Each with its part's path. `parts` give the cells that all their rows share."""

    def cut(part: str) -> list[tuple[str, Partition]]:
        form = arrow_partitions if _is_arrow(part) else parquet_partitions
        found = form(folder.inside(part), plan)
        return [(part, with_cells(each, parts[part])) for each in found]

    # part-2 comes before part-10.
    in_order = sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part))
    cuts = runtime.in_threads(cut, in_order, stores.requests_at_once(folder.path))
    return [each for pieces in cuts for each in pieces]


def with_cells(partition: Partition, cells: _Cells) -> Partition:
    """Each of its rows gets those, unless it has such a column."""

    def read() -> Iterator[Records]:
        for chunk in partition.read():
            for name, cell in cells.items():
                chunk.items.setdefault(name, np.full(len(chunk), cell, object))
            yield chunk

    return Partition(read, partition.length)


def _is_arrow(part: str) -> bool:
    return part.lower().endswith(ARROW_SUFFIXES)


def _alike_partitions(folder: File, parts: list[str], plan: ReadPlan) -> list[Partition]:
    def read(part: str, partition: Partition) -> Iterator[Records]:
        for chunk in partition.read():
            if differing := sorted(columns ^ set(chunk.items)):
                raise InputError(
                    f"{folder.name}: only one of its parts {other} and {part} has the column "
                    f"{differing[0]!r}. Pass the files that belong to one table."
                )
            yield chunk

    def columns_of(part: str, partition: Partition) -> set[str]:
        if _is_arrow(part):
            return next((set(chunk.items) for chunk in partition.read()), set())
        return {*parquet_columns(folder.inside(part), plan), *hive_cells(part)}

    found = _partitions(folder, {part: hive_cells(part) for part in parts}, plan)
    each_part = ((part, columns_of(part, each)) for part, each in found if each.length != 0)
    other, columns = next((each for each in each_part if each[1]), ("", set[str]()))
    return [Partition(partial(read, part, each), each.length) for part, each in found]


def hive_cells(part: str) -> _Cells:
    """From subfolders such as `city=Oslo`. As text, since a guess would turn 007 into 7."""
    pairs = (name.split("=", 1) for name in Path(part).parent.parts if "=" in name)
    return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}


def _delta_partitions(folder: File, root: Path, plan: ReadPlan) -> list[Partition]:
    """A file that was written before a column was added has empty cells there."""

    def read(partition: Partition) -> Iterator[Records]:
        for chunk in partition.read():
            chunk.items = {name: chunk.items.get(name, np.full(len(chunk), None)) for name in names}
            yield chunk

    snapshot, here = (
        delta_log.current_snapshot(File(root, folder.name)),
        stores.resolved(folder.path),
    )
    parts = {
        (root / path).relative_to(here).as_posix(): cells
        for path, cells in snapshot.files.items()
        if (root / path).is_relative_to(here)
    }
    found = [each for _, each in _partitions(folder, parts, plan)]
    names = list(_column_names(snapshot.fields, "", plan))
    return [Partition(partial(read, each), each.length) for each in found]


def _column_names(fields: list[dict[str, Any]], prefix: str, plan: ReadPlan) -> Iterator[str]:
    """As `arrow_records` names them."""
    for field in fields:
        name = prefix + field["name"] if prefix else field["name"].strip()
        inside = field["type"].get("fields") if isinstance(field["type"], dict) else None
        if inside and is_opened(name, [each["name"] for each in inside], plan):
            yield from _column_names(inside, f"{name}.", plan)
        else:
            yield name
