"""Which files hold a Delta table's current rows. Its folder also keeps those of earlier versions.

The rules are those of https://github.com/delta-io/delta/blob/master/PROTOCOL.md.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from oodit import stores
from oodit.errors import InputError
from oodit.sources.file import File

LOG = "_delta_log"
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[\w-]+)?\.(?:parquet|json)")
#: The first three matter only to a table that makes use of them, which is checked apart.
_READER_FEATURES = {"columnMapping", "deletionVectors", "variantType"}
_READER_FEATURES |= {"timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck"}
_Action = dict[str, Any]


class Snapshot(NamedTuple):
    #: The table's schema.
    fields: list[dict[str, Any]]
    #: For each file's relative path, the cells of the columns that the table is partitioned by.
    files: dict[str, dict[str, str | None]]


def current_snapshot(table: File) -> Snapshot:
    files: dict[str, _Action] = {}
    latest: dict[str, _Action] = {}
    with table.naming_damage(OSError, ValueError, KeyError):
        for path in _log_files(table.path / LOG):
            actions = list(_actions(path))
            # A commit's actions have no order, and it may both remove a file and add it again.
            for action in actions if _COMMIT.fullmatch(path.name) else ():
                if removed := action.get("remove"):
                    files.pop(unquote(removed["path"]), None)
            for action in actions:
                if added := action.get("add"):
                    files[unquote(added["path"])] = added
                latest |= {key: action[key] for key in ("metaData", "protocol") if action.get(key)}
        fields = json.loads(latest["metaData"]["schemaString"])["fields"]
        if unread := _unread_features(latest, fields, files):
            raise InputError(
                f"{table.name} is a Delta table that uses {unread[0]}, which oodit cannot read. "
                "Load it with polars.read_delta and pass that frame, or save it as Parquet."
            )
        cells = {path: dict(added["partitionValues"]) for path, added in files.items()}
    return Snapshot(fields, cells)


def _unread_features(
    latest: dict[str, _Action], fields: list[_Action], files: dict[str, _Action]
) -> list[str]:
    settings = dict(latest["metaData"].get("configuration") or {})
    in_use = {
        "deletion vectors": any(added.get("deletionVector") for added in files.values()),
        "column mapping": settings.get("delta.columnMapping.mode", "none") != "none",
        "a variant column": any(field["type"] == "variant" for field in fields),
        "files outside its folder": any(re.match(r"/|\w+:/", path) for path in files),
    }
    unknown = set(latest["protocol"].get("readerFeatures") or ()) - _READER_FEATURES
    return [name for name, used in in_use.items() if used] + sorted(unknown)


def _log_files(log: Path) -> list[Path]:
    """The newest whole checkpoint, and then the commits since."""
    commits = {}
    checkpoints: dict[tuple[int, int], list[Path]] = defaultdict(list)
    for path in (log / name for name in sorted(stores.files_under(log))):
        if match := _COMMIT.fullmatch(path.name):
            commits[int(match[1])] = path
        elif match := _CHECKPOINT.fullmatch(path.name):
            checkpoints[int(match[1]), int(match[2] or 1)].append(path)
    whole = (key for key, paths in checkpoints.items() if len(paths) >= key[1])
    version, parts = max(whole, default=(-1, 0))
    later = range(version + 1, max(commits, default=version) + 1)
    if lacking := [number for number in later if number not in commits]:
        raise ValueError(f"its log lacks version {lacking[0]}")
    return checkpoints[version, parts][:parts] + [commits[number] for number in later]


def _actions(path: Path) -> Iterator[_Action]:
    import pyarrow.parquet

    if path.suffix == ".json":
        actions = [json.loads(line) for line in stores.content(path).splitlines() if line.strip()]
    else:  # without each file's statistics, which are most of a checkpoint
        wanted = ["add.path", "add.partitionValues", "add.deletionVector"]
        with stores.for_arrow(path) as stream, pyarrow.parquet.ParquetFile(stream) as file:
            actions = file.read([*wanted, "metaData", "protocol", "sidecar"]).to_pylist()
    for action in actions:
        if sidecar := action.get("sidecar"):
            yield from _actions(path.parent / "_sidecars" / Path(unquote(sidecar["path"])).name)
        yield action
