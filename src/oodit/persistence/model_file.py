"""The model file: a zip of `manifest.json`, `arrays.safetensors` and their `sha256`.

The manifest holds the detector's parameters and the state of every fitted object, as JSON.
Nothing in the file is ever run.
"""

import hashlib
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.numpy

from oodit import __version__, stores
from oodit.core import limits
from oodit.errors import InputError
from oodit.files import replacing
from oodit.model.model import Model
from oodit.persistence.migrations import FORMAT_VERSION, migrate
from oodit.persistence.objects import ObjectReader, ObjectWriter

_MEMBERS = ("manifest.json", "arrays.safetensors", "sha256")
_MANIFEST_BYTES = 256 * 2**20


class ModelFile(NamedTuple):
    model: Model
    #: The arguments of `Detector` that the model was fitted with, as JSON values.
    parameters: dict[str, Any]
    #: Of the file that it was read from.
    format_version: int = FORMAT_VERSION


def _checksum(manifest: bytes, arrays: bytes) -> bytes:
    digest = hashlib.sha256(manifest)
    digest.update(arrays)
    return digest.hexdigest().encode()


def write_model(model: Model, parameters: dict[str, Any], path: Path) -> None:
    writer = ObjectWriter()
    writer.encode(model)
    manifest = json.dumps(
        {
            "format": "oodit",
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "parameters": writer.encode(parameters),
            "objects": writer.objects,
        }
    ).encode()
    arrays = safetensors.numpy.save(writer.arrays)
    if len(manifest) > _MANIFEST_BYTES or len(manifest) + len(arrays) > limits.MODEL_BYTES:
        raise InputError(
            f"The model takes {len(arrays) / 2**30:.1f} GiB; the limit is "
            f"{limits.MODEL_BYTES // 2**30} GiB. Lower max_reference or n_trees in its views."
        )
    contents = (manifest, arrays, _checksum(manifest, arrays))
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in zip(_MEMBERS, contents, strict=True):
            # No date, so that the same fit writes the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: Path) -> ModelFile:
    """The model, still without the user's own objects: see `Model.attach`."""
    name = stores.shown(path)
    if not stores.is_file(path):
        raise InputError(f"There is no model file {name}. Make one with oodit fit.")
    try:
        with zipfile.ZipFile(stores.readable(path)) as archive:
            return _read(archive, name)
    except (InputError, PermissionError):
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{name} is not an oodit model, or is damaged or edited ({error}). "
            "Copy it again, or fit again."
        ) from error


_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, RuntimeError, EOFError, OSError),
    *(zipfile.BadZipFile, zlib.error, safetensors.SafetensorError),
)


def _read(archive: zipfile.ZipFile, path: str) -> ModelFile:
    size = sum(member.file_size for member in archive.infolist())
    if size > limits.MODEL_BYTES or archive.getinfo(_MEMBERS[0]).file_size > _MANIFEST_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**30:.1f} GiB. The limit is "
            f"{limits.MODEL_BYTES // 2**30} GiB, of which {_MANIFEST_BYTES >> 20} MiB for "
            "its manifest."
        )

    def content(name: str) -> bytes:
        with archive.open(name) as member:  # never inflate past the size that was checked
            return member.read(archive.getinfo(name).file_size)

    text = content(_MEMBERS[0])
    manifest = json.loads(text)
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {manifest['format_version']}, from a newer oodit. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade oodit."
        )
    packed = content(_MEMBERS[1])
    if _checksum(text, packed) != content(_MEMBERS[2]):
        raise ValueError("its checksum does not match")
    arrays = safetensors.numpy.load(packed)
    migrate(manifest, arrays)
    reader = ObjectReader(arrays, path)
    for entry in manifest["objects"]:
        reader.add(entry)
    model = reader.objects[-1]
    if not isinstance(model, Model):
        raise ValueError("it holds no model")
    model.check_shapes()
    return ModelFile(model, dict(reader.decode(manifest["parameters"])), manifest["format_version"])
