"""Files on this machine or in an object store, reached alike.

`Path("s3://bucket/key")` is such a file's path, though `Path` drops one of its slashes. Its names
and parents work as usual. To open, list or test it, use the functions here instead of its methods.
"""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from oodit.errors import InputError

_S3 = ("s3:", "s3a:")
_SCHEMES = (*_S3, "gs:", "gcs:", "abfs:", "abfss:")
#: Requests wait on the network, so many can run on few cores.
_REQUESTS_AT_ONCE = 16
_ATTEMPTS = 5
_BLOCK_BYTES = 2**20


class StoreError(InputError):
    """The store did not answer, or refused."""


def is_remote(path: Path) -> bool:
    return len(path.parts) > 1 and path.parts[0].lower() in _SCHEMES


def shown(path: Path) -> str:
    return path.as_posix().replace(":/", "://", 1) if is_remote(path) else str(path)


def resolved(path: Path) -> Path:
    return path if is_remote(path) else path.resolve()


def requests_at_once(path: Path) -> int:
    return _REQUESTS_AT_ONCE if is_remote(path) else 1


@contextmanager
def _reaching(path: Path, verb: str = "read") -> Iterator[tuple[Any, str]]:
    """Arrow's file system, and the path in it."""
    import pyarrow

    scheme, place, *rest = path.parts
    if ":" in place and "@" in path.as_posix():
        raise InputError(f"Put the credentials for {scheme}// in the environment, not in the URL.")
    try:
        # The environment holds the credentials and the endpoint, and a program may change it.
        settings = tuple(each for each in os.environ.items() if each[0].startswith("AWS_"))
        system, root = _file_system(scheme.lower(), place, settings)
        yield system, "/".join([root.rstrip("/"), *rest])
    except (OSError, pyarrow.ArrowException) as error:
        raise StoreError(f"Cannot {verb} {shown(path)}: {error}") from error


@cache
def _file_system(scheme: str, place: str, settings: tuple[tuple[str, str], ...]) -> tuple[Any, str]:
    from pyarrow import fs

    if scheme not in _S3:
        system, root = fs.FileSystem.from_uri(f"{scheme}//{place}")
        return system, root
    given = dict(settings)
    endpoint = given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL")
    region = given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION")
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(place))
    retries = fs.AwsStandardS3RetryStrategy(_ATTEMPTS)
    return fs.S3FileSystem(region=region, endpoint_override=endpoint, retry_strategy=retries), place


def _type(path: Path) -> str:
    with _reaching(path) as (system, key):
        return str(system.get_file_info(key).type.name)


def is_file(path: Path) -> bool:
    return _type(path) == "File" if is_remote(path) else os.path.isfile(path)


def is_folder(path: Path) -> bool:
    return _type(path) == "Directory" if is_remote(path) else os.path.isdir(path)


def size(path: Path) -> int:
    if not is_remote(path):
        return path.stat().st_size
    with _reaching(path) as (system, key):
        return int(system.get_file_info(key).size)


def files_under(folder: Path, deep: bool = False) -> list[str]:
    """Relative paths, in no order. A folder that is not there has none."""
    if not is_remote(folder):
        found = folder.glob("**/*" if deep else "*")
        return [path.relative_to(folder).as_posix() for path in found if path.is_file()]
    return list(stamps_under(folder, deep))


def stamps_under(folder: Path, deep: bool) -> dict[str, list[int]]:
    """In a store: each object's size, and the time of its last change in nanoseconds."""
    from pyarrow import fs

    with _reaching(folder) as (system, key):
        entries = system.get_file_info(fs.FileSelector(key, allow_not_found=True, recursive=deep))
        return {e.path[len(key) + 1 :]: [e.size, e.mtime_ns] for e in entries if e.is_file}


def for_arrow(path: Path) -> Any:
    """Open, to be read by ranges."""
    import pyarrow

    if not is_remote(path):
        return pyarrow.OSFile(str(path))
    with _reaching(path) as (system, key):
        return system.open_input_file(key)


def opened(path: Path) -> IO[bytes]:
    return io.BufferedReader(for_arrow(path), _BLOCK_BYTES) if is_remote(path) else path.open("rb")


def readable(path: Path) -> Any:
    """For a library that takes a path or an open file."""
    return opened(path) if is_remote(path) else path


def content(path: Path) -> bytes:
    if not is_remote(path):
        return path.read_bytes()
    with _reaching(path) as (system, key), system.open_input_file(key) as file:
        return bytes(file.read())


def download(path: Path, local: Path) -> None:
    with (
        local.open("wb") as file,
        _reaching(path) as (system, key),
        system.open_input_file(key) as stream,
    ):
        shutil.copyfileobj(stream, file, 16 * _BLOCK_BYTES)


def upload(local: Path, path: Path) -> None:
    """If it fails, it may leave the start of the file there."""
    with (
        local.open("rb") as file,
        _reaching(path, "write") as (system, key),
        system.open_output_stream(key, compression=None) as stream,
    ):
        shutil.copyfileobj(file, stream, _BLOCK_BYTES)


def move(old: Path, new: Path) -> None:
    """Within one disk or bucket. `new` appears whole or not at all."""
    if not is_remote(old):
        old.replace(new)
        return
    with _reaching(old) as (_, start), _reaching(new, "write") as (system, end):
        system.copy_file(start, end)
        system.delete_file(start)


def remove(path: Path) -> None:
    """A file, or a folder with all that it holds, if it is there."""
    if is_remote(path):
        found = _type(path)
        with _reaching(path, "write") as (system, key):
            if found != "NotFound":
                (system.delete_file if found == "File" else system.delete_dir)(key)
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
