"""Writing a file without ever losing the one that was there."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oodit.errors import InputError


def check_output(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the output a file name.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Choose another output.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    for source in filter(None, inputs):
        if path.exists() and os.path.exists(source) and path.samefile(source):
            raise InputError(f"The output {path} is also an input. Choose another output.")
    probe = _temporary_beside(path.resolve())
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def check_page_output(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    if path.suffix.lower() in (".json", ".jsonl", ".csv", ".parquet", ".pdf", ".png"):
        raise InputError(f"A report is a web page, which {path} would not be. End it in .html.")
    check_output(path, inputs)


def output_folder(path: Path) -> Path:
    """The folder, made if need be."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {path} as the output folder: {error.strerror}.") from error
    return path


def check_new_folder(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists already. Choose a new folder, so that nothing is lost.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(
            f"Cannot write {path}: the folder that should hold it is missing or locked."
        )


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block succeeds."""
    check_new_folder(path)
    temporary = _temporary_beside(path.resolve())
    try:
        temporary.mkdir()
        yield temporary
        temporary.replace(path.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds."""
    target = path.resolve()
    temporary = _temporary_beside(target)
    try:
        # Private from the start, in case the file that it replaces is.
        temporary.touch(0o600 if target.exists() else 0o666)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            _copy_permissions(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.filename in (None, str(temporary)) and error.errno:
            raise InputError(f"Cannot write {path}: {os.strerror(error.errno)}.") from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    for owner in (status.st_uid, -1) if hasattr(os, "chown") else ():
        with suppress(OSError):  # only the system's administrator may give a file away
            os.chown(new, owner, status.st_gid)
            break
    with suppress(OSError):  # some file systems have no permissions
        new.chmod(stat.S_IMODE(status.st_mode))


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".oodit-{uuid.uuid4().hex}{path.suffix}")
