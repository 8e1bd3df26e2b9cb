"""Sources that keep growing. Each says what is new since a place, which the state keeps."""

import hashlib
import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from oodit import stores
from oodit.errors import InputError, naming_extras
from oodit.jobs.watch.state import State
from oodit.sources.databases.address import rows_at, sql
from oodit.sources.file import File
from oodit.sources.pipes import STANDARD_INPUT
from oodit.watching.tails.base import Tail
from oodit.watching.tails.bucket import BucketTail
from oodit.watching.tails.files import FileTail, FolderTail
from oodit.watching.tails.pipe import PipeTail
from oodit.watching.tails.prometheus import PrometheusTail


def open_tail(
    name: str,
    state: State,
    ours: Collection[Path],
    *,
    query: str | None,
    table: str | None,
    column: str | None,
) -> Tail:
    """`ours` are the paths that the watch itself writes to. `column` is a table's rising key."""
    if rows_at(name) is not None:
        with naming_extras():
            from oodit.watching.tails.database import DatabaseTail

        rows = sql(name, query, table=table)
        where = replace(rows, url=os.fspath(rows.file.resolve())) if rows.file else rows
        return DatabaseTail(state, _key(f"{where} {rows.query}"), rows, column)
    if table is not None or column is not None:
        raise InputError("--table and --key are for a database, and SOURCE is none.")
    if re.match("https?://", name, re.I):
        if query is None:
            raise InputError("A Prometheus server as the SOURCE needs --query, such as 'up'.")
        return PrometheusTail(state, _key(query), name, query)
    if query is not None:
        raise InputError("--query is for a Prometheus server or a database, and SOURCE is neither.")
    if stores.is_remote(address := Path(name)):
        return BucketTail(state, _key(address.as_posix()), address)
    if "://" in name:
        raise InputError(f"A watch cannot follow {name.partition(':')[0][:20]}:// addresses.")
    path = Path(name).expanduser().absolute()
    if name == STANDARD_INPUT or path.is_fifo():
        return PipeTail(state, "pipe", name)
    key = _key(os.fspath(path.parent.resolve() / path.name))
    if path.is_dir():
        return FolderTail(state, _key(os.fspath(path.resolve())), File(path, name), ours)
    tail = FileTail(state, key, File(path, name))
    if not path.is_file() and not tail.places:  # later it may be between two rotations
        raise InputError(f"There is no file or folder {name[:300]!r}. Check the path.")
    return tail


def _key(identity: str) -> str:
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
