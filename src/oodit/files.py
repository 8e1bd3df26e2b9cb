"""Writing a file without ever losing the one that was there."""

import os
import re
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from oodit import stores
from oodit.errors import InputError

#: An empty file that marks a folder of parts as complete, as in Spark and Hadoop.
WHOLE = "_SUCCESS"
_TEMPORARY = ".oodit-"
#: What is not the file in sqlite:///shop.db#orders.
_AROUND_DATABASE = re.compile(r"^[\w+]+:///|[?#].*")


def check_output(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if stores.is_remote(path):
        _check_remote_output(path, inputs)
        return
    if re.match(r"[a-z][\w+]+:/", path.as_posix()) and not path.parent.is_dir():
        raise InputError(f"Cannot write to {path.parts[0]}//. Give a file, or a URL such as s3://.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the output a file name.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Choose another output.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    given = [str(source) for source in inputs if source]
    for source in [*given, *(_AROUND_DATABASE.sub("", source) for source in given)]:
        if path.exists() and os.path.exists(source) and path.samefile(source):
            raise InputError(f"The output {path} is also an input. Choose another output.")
    probe = _temporary_beside(path.resolve())
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _check_remote_output(path: Path, inputs: Iterable[Path | str | None]) -> None:
    name = stores.shown(path)
    if len(path.parts) < 3 or stores.is_folder(path):
        raise InputError(f"{name} is a folder. Give the output a file name.")
    if path in (Path(source) for source in inputs if source):
        raise InputError(f"The output {name} is also an input. Choose another output.")
    _probe(path)


def _probe(path: Path) -> None:
    """Only a trial tells what a store allows."""
    if not stores.is_folder(bucket := Path(*path.parts[:2])):
        raise InputError(f"Cannot write {stores.shown(path)}: there is no {stores.shown(bucket)}.")
    with _remote_temporary(path) as probe:
        stores.upload(Path(os.devnull), probe)


@contextmanager
def _remote_temporary(path: Path) -> Iterator[Path]:
    """Readers of a folder pass over its name, and it has no ending that they know."""
    temporary = _temporary_beside(path).with_suffix(".partial")
    try:
        yield temporary
    finally:
        with suppress(InputError):  # the store may be out of reach by now
            stores.remove(temporary)


def check_page_output(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    if path.suffix.lower() in (".json", ".jsonl", ".csv", ".parquet", ".pdf", ".png"):
        raise InputError(f"A report is a web page, which {path} would not be. End it in .html.")
    check_output(path, inputs)


def output_folder(path: Path) -> Path:
    """The folder, made if need be."""
    if stores.is_remote(path):  # a store has only files
        return path
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {path} as the output folder: {error.strerror}.") from error
    return path


def check_new_folder(path: Path) -> None:
    if stores.is_remote(path):
        is_taken = stores.is_file(path) or any(
            not name.startswith(_TEMPORARY) for name in stores.files_under(path, deep=True)
        )
    else:
        is_taken = path.exists() and (not path.is_dir() or any(path.iterdir()))
    if is_taken:
        raise InputError(
            f"{stores.shown(path)} exists already. Choose a new folder, so that nothing is lost."
        )
    if stores.is_remote(path):
        _probe(path / "probe")
    elif not os.access(path.resolve().parent, os.W_OK):
        raise InputError(
            f"Cannot write {path}: the folder that should hold it is missing or locked."
        )


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block succeeds."""
    with staged_folder(path) as staged:
        if not stores.is_remote(path):
            yield staged
            return
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            for name in stores.files_under(Path(folder), deep=True):
                stores.upload(Path(folder, name), staged / name)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """As `new_folder`, but the temporary one lies where `path` does, so workers can write to it.

    A store cannot rename a folder. Its files move one by one, and `WHOLE` goes last.
    """
    check_new_folder(path)
    if stores.is_remote(path):
        with _remote_temporary(path / "folder") as temporary:
            yield temporary
            _publish(temporary, path)
        return
    temporary = _temporary_beside(path.resolve())
    try:
        temporary.mkdir()
        yield temporary
        temporary.replace(path.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _publish(staged: Path, path: Path) -> None:
    names = stores.files_under(staged, deep=True)
    pool = ThreadPoolExecutor(stores.requests_at_once(path))
    try:
        for some in ([name for name in names if name != WHOLE], {WHOLE} & {*names}):
            list(pool.map(lambda name: stores.move(staged / name, path / name), some))
    except BaseException:
        pool.shutdown(cancel_futures=True)
        with suppress(InputError):
            for name in names:
                stores.remove(path / name)
        raise
    finally:
        pool.shutdown()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds."""
    if stores.is_remote(path):
        with tempfile.TemporaryDirectory() as folder:
            yield (local := Path(folder, f"output{path.suffix}"))
            # Arrow completes an upload that breaks off, so that must not have the final name.
            with _remote_temporary(path) as temporary:
                stores.upload(local, temporary)
                stores.move(temporary, path)
        return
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
    return path.with_name(f"{_TEMPORARY}{uuid.uuid4().hex}{path.suffix}")
