"""Looking into a model file, and editing it."""

import hashlib
import json
import tempfile
import zipfile
from pathlib import Path

import safetensors.numpy


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def arrays_of(path):
    with zipfile.ZipFile(path) as archive:
        return safetensors.numpy.load(archive.read("arrays.safetensors"))


def rewritten(path, edit, checksum=True):
    """A copy whose manifest and arrays went through `edit`."""
    with zipfile.ZipFile(path) as archive:
        manifest, digest = json.loads(archive.read("manifest.json")), archive.read("sha256")
        arrays = safetensors.numpy.load(archive.read("arrays.safetensors"))
    edit(manifest, arrays)
    text, packed = json.dumps(manifest).encode(), safetensors.numpy.save(arrays)
    with zipfile.ZipFile(path.with_name("edited"), "w") as archive:
        archive.writestr("manifest.json", text)
        archive.writestr("arrays.safetensors", packed)
        archive.writestr(
            "sha256", hashlib.sha256(text + packed).hexdigest() if checksum else digest
        )
    return path.with_name("edited")


def state(manifest, type_):
    return next(entry["state"] for entry in manifest["objects"] if entry["type"] == type_)


def stored(detector, type_, field=None):
    """The fields of the last object of that type in its model file, or of the one in that field."""
    with tempfile.TemporaryDirectory() as folder:
        detector.save(path := Path(folder, "m"))
        objects, arrays = manifest_of(path)["objects"], arrays_of(path)
    fields = [entry["state"] for entry in objects if entry["type"] == type_][-1]
    fields = fields if field is None else objects[fields[field]["$object"]]["state"]
    return {
        name: arrays[value["$array"]] if isinstance(value, dict) and "$array" in value else value
        for name, value in fields.items()
    }
