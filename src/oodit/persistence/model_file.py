"""The model file: a zip of `manifest.json`, `arrays.safetensors` and their `sha256`.

The manifest is the model's state as JSON. In it `{"$array": NAME}` stands for an array,
`{"$dict": ...}` for a dictionary, and `{"$object": N}` for the Nth entry of `objects`, each of
which has a `type` and a `state` and refers only to earlier ones. Nothing in the file is ever run.
"""

import hashlib
import importlib
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from oodit import __version__
from oodit.arrays import Array
from oodit.components.representations import REPRESENTATIONS
from oodit.components.scorers import SCORERS
from oodit.data import limits
from oodit.errors import InputError
from oodit.files import replacing
from oodit.pipeline.model import Model
from oodit.state import Stateful

FORMAT_VERSION = 1
_MEMBERS = ("manifest.json", "arrays.safetensors", "sha256")
_MANIFEST_BYTES = 256 * 2**20

#: Every class that a file may name. The names are part of the format; the locations are not.
_TYPES = {
    "model": "pipeline.model.Model",
    "panel": "pipeline.ensemble.ViewEnsemble",
    "view": "pipeline.ensemble.FittedView",
    "fusion": "pipeline.fusion.Fusion",
    "evidence-curve": "pipeline.fusion.EvidenceCurve",
    "calibration": "pipeline.calibration.Calibration",
    "judge": "pipeline.class_predictor.ClassPredictor",
    "examples": "pipeline.examples.Examples",
    "forest": "numerics.forest.model.Forest",
    "trees": "numerics.forest.trees.Trees",
    "neighbours": "numerics.geometry.neighbours.Neighbours",
    "subspace": "numerics.geometry.subspace.Subspace",
    "whitening": "numerics.geometry.subspace.Whitening",
    "reference": "components.scorers.reference.Reference",
    "schema/vectors": "data.vector.schema.VectorSchema",
    "schema/images": "data.image.schema.ImageSchema",
    "schema/text": "data.text.schema.TextSchema",
    "schema/table": "data.table.schema.TableSchema",
    "table/column": "data.table.columns.Column",
    "table/roles": "data.roles.Roles",
    "table/features": "data.table.features.TableFeatures",
    "table/profile": "data.table.explanations.ColumnProfile",
    "own/module": "components.representations.torch_module.TorchModule",
    "own/representation": "components.own_parts.OwnRepresentation",
    "own/scorer": "components.own_parts.OwnScorer",
} | {
    f"{registry.role}/{name}": f"{registry.package.removeprefix('oodit.')}.{location}"
    for registry in (REPRESENTATIONS, SCORERS)
    for name, location in registry.locations.items()
}
_NAMES = {f"oodit.{location}": name for name, location in _TYPES.items()}


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.objects: list[dict[str, Any]] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, Stateful):
            return {"$object": self._number(value)}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = str(len(self.arrays))
            # safetensors would write any other layout scrambled.
            self.arrays[name] = np.require(value, requirements="C")
            return {"$array": name}
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"$dict": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        plain = value.item() if isinstance(value, np.generic) else value
        if plain is None or isinstance(plain, str | int | float):
            return plain
        raise InputError(f"A model file holds JSON values and numeric arrays, not {value!r:.60}.")

    def _number(self, value: Stateful) -> int:
        """An object that several views share is stored once."""
        if id(value) not in self._numbers:
            location = f"{type(value).__module__}.{type(value).__name__}"
            if location not in _NAMES:
                raise InputError(f"{location} is not a part that a model file can hold.")
            state = {key: self.encode(item) for key, item in value.state().items()}
            self._numbers[id(value)] = len(self.objects)
            self.objects.append({"type": _NAMES[location], "state": state})
        return self._numbers[id(value)]


def _checksum(manifest: bytes, arrays: bytes) -> bytes:
    digest = hashlib.sha256(manifest)
    digest.update(arrays)
    return digest.hexdigest().encode()


def write_model(model: Model, path: Path) -> None:
    writer = _Writer()
    writer.encode(model)
    header = {"format": "oodit", "format_version": FORMAT_VERSION, "written_by": __version__}
    manifest = json.dumps(header | {"objects": writer.objects}).encode()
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


def read_model(path: Path) -> Model:
    """The model, still without the user's own objects: see `Model.attach`."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with oodit fit.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except (InputError, PermissionError):
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an oodit model, or is damaged or edited ({error}). "
            "Copy it again, or fit again."
        ) from error


_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, RuntimeError, EOFError, OSError),
    *(zipfile.BadZipFile, zlib.error, safetensors.SafetensorError),
)


def _read(archive: zipfile.ZipFile, path: Path) -> Model:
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
    objects: list[Stateful] = []

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$dict" in value:
            return {key: decode(item) for key, item in value["$dict"].items()}
        return arrays[value["$array"]] if "$array" in value else objects[value["$object"]]

    for entry in manifest["objects"]:
        if entry["type"] not in _TYPES:
            raise InputError(f"{path} uses {entry['type']}, from a newer oodit: upgrade oodit.")
        module, _, name = _TYPES[entry["type"]].rpartition(".")
        stored = getattr(importlib.import_module(f"oodit.{module}"), name)
        objects.append(stored.from_state(decode({"$dict": entry["state"]})))
    if not isinstance(model := objects[-1], Model):
        raise ValueError("it holds no model")
    model.check_shapes()
    return model
