"""MNIST and Fashion-MNIST, from a folder or from their mirrors."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from oodit.core import Array, runtime
from oodit.errors import InputError
from oodit.files import output_folder, replacing
from oodit.paper.mnist_models import Images
from oodit.sources.array_files import open_array_file
from oodit.sources.file import File

MIRRORS: Mapping[str, Sequence[str]] = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ),
    "fashion-mnist": (
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ),
}
#: In the order of the fields of `Images`. The MD5 is of the bytes once decompressed, because
#: copies of these files are compressed in different ways.
FILES: Mapping[str, str] = {
    "mnist/train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "mnist/train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "mnist/t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "mnist/t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
    "fashion-mnist/t10k-images-idx3-ubyte": "8181f5470baa50b63fa0f6fddb340f0a",
}


def load_images(data_dir: Path | None) -> tuple[Images, bool]:
    """Also whether these are the published files. A folder may hold others, such as a subset."""
    paths = [_download(name) if data_dir is None else _find(data_dir, name) for name in FILES]
    images = Images(*map(_read, paths))
    pairs = ((images.train, images.train_labels), (images.known, images.known_labels))
    sets = (images.train, images.known, images.unknown)
    if any(y.shape != x.shape[:1] for x, y in pairs) or any(x.shape[1:] != (28, 28) for x in sets):
        raise InputError(f"The files in {data_dir} are not 28 x 28 images with one label each.")
    return images, [_md5(path) for path in paths] == list(FILES.values())


def _read(path: Path) -> Array:
    if (opened := open_array_file(File(path, str(path)))) is None:
        raise InputError(f"{path} is not an IDX file. {_instructions()}")
    return opened[0].whole()


def _instructions() -> str:
    listed = "".join(f"\n  DIR/{name}.gz" for name in FILES)
    return f"Put these files in a folder, gzipped or not, and pass --data-dir DIR:{listed}"


def _copies(folder: Path, name: str) -> Iterator[Path]:
    return (path for path in (folder / f"{name}.gz", folder / name) if path.is_file())


def _find(folder: Path, name: str) -> Path:
    if (path := next(_copies(folder, name), None)) is None:
        raise InputError(f"There is no {folder / name}.gz. {_instructions()}")
    return path


def _md5(path: Path) -> str | None:
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return None
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def _download(name: str) -> Path:
    import pooch

    cache = Path(pooch.os_cache("oodit"))
    if found := next((path for path in _copies(cache, name) if _md5(path) == FILES[name]), None):
        return found
    collection, _, file = name.partition("/")
    target, failures = output_folder(cache / collection) / f"{file}.gz", []
    for mirror in MIRRORS[collection]:
        runtime.say(f"Downloading {mirror}{file}.gz")
        try:
            with replacing(target) as temporary:
                pooch.HTTPDownloader(timeout=20)(f"{mirror}{file}.gz", str(temporary), None)
                if _md5(temporary) != FILES[name]:
                    raise ValueError("wrong checksum")
        except (OSError, ValueError) as error:
            failures.append(f"{mirror}: {str(error)[:80]}")
        else:
            return target
    raise InputError(f"Cannot download {file}.gz ({'; '.join(failures)}).\n{_instructions()}")
