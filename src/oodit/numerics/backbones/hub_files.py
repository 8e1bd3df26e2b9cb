"""The files of a Hugging Face model, in a folder or in the hub's cache."""

import hashlib
import json
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError

from oodit.core import runtime
from oodit.errors import InputError
from oodit.numerics.backbones.base import fingerprint_files

#: In the order in which transformers prefers them.
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_PATIENCE_SECONDS = 2
#: Keys of a configuration that change no output.
_IDLE_KEYS = frozenset(
    {"transformers_version", "_name_or_path", "name_or_path", "dtype", "torch_dtype", "use_cache"}
    | {"id2label", "label2id", "is_local", "local_files_only", "chat_template"}
)


class ModelFiles:
    """The hub is asked only about a file of which the cache knows nothing."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        self.is_local = Path(name).is_dir()
        if self.is_local:
            self.folder = Path(name)
            return
        if Path(name).is_absolute():
            raise InputError(
                f"The backbone's folder {name} does not exist. Say where it is with "
                "--backbone DIR, or backbone= in Python."
            )
        config = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            runtime.say(f"Downloading {name}...")
            config = huggingface_hub.hf_hub_download(name, "config.json", revision=revision)
            self._hub_answers = True
        self.folder = Path(config).parent

    @property
    def revision(self) -> str | None:
        """The cache names each snapshot's folder after its commit."""
        return None if self.is_local else self.folder.name

    @cached_property
    def _hub_answers(self) -> bool:
        url = huggingface_hub.hf_hub_url(self.name, "config.json", revision=self.revision)
        try:
            huggingface_hub.get_hf_file_metadata(url, timeout=_PATIENCE_SECONDS)
        except Exception:  # each HTTP library has its own types
            return False
        return True

    def find(self, file: str) -> Path | None:
        path = self.folder / file
        if self.is_local or path.is_file():
            return path if path.is_file() else None
        cached = huggingface_hub.try_to_load_from_cache(self.name, file, revision=self.revision)
        if cached is not None or not self._hub_answers:  # the cache notes missing files too
            return None
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, file, revision=self.revision))
        except EntryNotFoundError:
            return None

    def read_json(self, file: str) -> Any:
        """None if the model has no such file."""
        path = self.find(file)
        return None if path is None else json.loads(path.read_bytes())

    def weights(self) -> list[Path]:
        for name in _WEIGHTS:
            if (whole := self.find(name)) is not None:
                return [whole]
            if (index := self.read_json(f"{name}.index.json")) is not None:
                shards = map(self.find, sorted(set(index["weight_map"].values())))
                return [shard for shard in shards if shard is not None]
        return []

    def digests(self, files: Collection[str]) -> dict[str, str]:
        """Of those that exist. A JSON file's layout does not count, and nor do idle keys."""
        found = {}
        for file in files:
            if (path := self.find(file)) is None:
                continue
            if file.endswith("config.json"):
                found[file] = digest_of_json(_without_idle_keys(self.read_json(file)))
            else:
                found[file] = fingerprint_files([path])
        return found


def digest_of_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _without_idle_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_idle_keys(item) for key, item in value.items() if key not in _IDLE_KEYS}
