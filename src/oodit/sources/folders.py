"""A folder of images, or of the parts of one table."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oodit import stores
from oodit.core import Partition, ReadPlan, Records, Source, runtime
from oodit.core.records import IMAGES_PER_CHUNK
from oodit.errors import InputError, counted, listed, warn
from oodit.sources import arrow_files
from oodit.sources.file import File
from oodit.sources.splits import training_folders
from oodit.sources.table_folder import table_folder_source

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif"}
    | {".heic", ".heif", ".hif", ".pgm", ".ppm", ".pbm", ".pnm", ".jp2"}
)
_PART_SUFFIXES = (*arrow_files.PARQUET_SUFFIXES, *arrow_files.ARROW_SUFFIXES)
#: So few images beside the parts of a table only illustrate it.
_MOST_FIGURES = 10
CLUTTER = re.compile(
    r"(readme|licen[cs]e)\b.*|thumbs\.db|desktop\.ini|_success|(state|dataset_\w+)\.json", re.I
)


def folder_source(folder: File, plan: ReadPlan) -> Source:
    folder, wanted = _training_images(folder) if plan.for_fit else (folder, [""])
    parts: list[str] = []
    beside_parts: list[str] = []
    others: Counter[str] = Counter()

    def images() -> Iterator[str]:
        walks = (files_under(folder.path / inside, inside) for inside in wanted)
        for relative in itertools.chain.from_iterable(walks):
            if is_image(relative):
                yield relative
            elif not CLUTTER.fullmatch(os.path.basename(relative)):
                suffix = os.path.splitext(relative)[1].lower()
                others[suffix or "no ending"] += 1
                # Spark keeps its logs and unfinished parts under names that start with _.
                if not re.search(r"(^|/)_[^=/]*(/|$)", relative):
                    is_part = suffix in _PART_SUFFIXES or (
                        not suffix and _is_parquet(folder.path / relative)
                    )
                    (parts if is_part else beside_parts).append(relative)

    source = image_files_source(folder, images())
    are_figures = plan.kind != "images" and (source.length or 0) < _MOST_FIGURES
    if parts and (not source.length or are_figures or plan.kind == "table"):
        table = table_folder_source(folder, parts, plan)
        if beside_parts:
            skipped = listed(beside_parts, "file", 3)
            warn(f"{folder.name}: passing over {skipped}, beside its Parquet parts.")
        return table
    endings = ", ".join(suffix for suffix, _ in others.most_common(5))
    if others and not source.length:
        raise InputError(
            f"{folder.name} holds no images and no Parquet files, only {endings}. For other data, "
            "name the file, not its folder."
        )
    if others:
        skipped = counted(others.total(), "file")
        warn(
            f"{folder.name}: passing over {skipped} in no format of image that is read ({endings})."
        )
    return source


def _is_parquet(path: Path) -> bool:
    """Hive gives its parts no ending."""
    if not stores.is_file(path):
        return False
    with stores.for_arrow(path) as file:
        return bool(file.read(4) == b"PAR1")


def image_files_source(root: File, relative_paths: Iterator[str]) -> Source:
    """Ids are the relative paths. The first level of subfolders gives the labels."""
    # Listed once, so that a file that arrives later shifts no row. One string for each chunk,
    # because a million paths as objects would outweigh all the rest.
    listing = list(iter(lambda: "\0".join(itertools.islice(relative_paths, IMAGES_PER_CHUNK)), ""))
    labelled = any("/" in joined for joined in listing)

    def read(joined: str) -> Iterator[Records]:
        # A name that is not valid Unicode could not be written to a result table.
        ids = os.fsencode(joined).decode(errors="backslashreplace").split("\0")
        classes = [id_.partition("/")[0] if "/" in id_ else None for id_ in ids]
        files: list[Any] = [root.path / relative for relative in joined.split("\0")]
        if stores.is_remote(root.path):
            files = runtime.in_threads(stores.content, files, stores.requests_at_once(root.path))
        yield Records(files, ids, np.array(classes, object) if labelled else None)

    found = [Partition(partial(read, joined), joined.count("\0") + 1) for joined in listing]
    return Source(root.name, "images", found, named=True, path=root.path)


def _training_images(folder: File) -> tuple[File, list[str]]:
    """Where the labels start, and the subfolders to read from there. A data set's root, as MVTec's
    is, holds splits rather than classes."""
    files = files_under(folder.path)
    found = training_folders({os.path.dirname(path) for path in files if is_image(path)})
    if not found:
        return folder, [""]
    inner = [os.path.join(folder.name, name) for name in found]
    warn(f"{folder.name} holds the splits of a data set. Learning only from {', '.join(inner)}.")
    if len(found) == 1:
        return File(folder.path / found[0], inner[0]), [""]
    return folder, [f"{name}/" for name in found]


def is_image(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in IMAGE_SUFFIXES


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def files_under(
    folder: Path, prefix: str = "", above: frozenset[Path] = frozenset()
) -> Iterator[str]:
    """In sorted order, without hidden ones."""
    if stores.is_remote(folder):
        paths = (path.split("/") for path in stores.files_under(folder, deep=True))
        shown = (names for names in paths if not any(map(is_hidden, names)))
        yield from (prefix + "/".join(names) for names in sorted(shown))
        return
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    names, subfolders = [], set()
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                subfolders.add(entry.name)
            names.append(entry.name)
    names.sort(reverse=True)
    while names:  # each name is let go as it is listed
        if (name := names.pop()) in subfolders:
            yield from files_under(folder / name, f"{prefix}{name}/", above | {real})
        else:
            yield prefix + name
