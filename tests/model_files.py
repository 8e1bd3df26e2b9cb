"""Looking into a model file, and editing it."""

import hashlib
import json
import zipfile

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
