"""Finding and loading a Hugging Face model. Remote code is never run."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn
from transformers.utils.hub import cached_file

from oodit import runtime
from oodit.errors import InputError
from oodit.numerics.backbones.base import fingerprint_files

_HEADS = {
    "ForImageClassification": "AutoModelForImageClassification",
    "ForSequenceClassification": "AutoModelForSequenceClassification",
}


@contextmanager
def _quietly() -> Iterator[None]:
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


class HubModel:
    """A model from the hub or from a folder. Subclasses feed it images or text."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self.revision = name, revision
        self._captured, self.lock = threading.local(), threading.Lock()
        try:
            folder = self._locate()
            with _quietly():
                self._load_network()
                self.load_preprocessing()
        except InputError:
            raise
        except Exception as error:  # transformers raises many types, from several libraries
            cause = str(error).strip().splitlines()[0][:300] if str(error).strip() else repr(error)
            raise InputError(
                f"Cannot load the backbone {name!r}: {cause}\nCheck its name and the network, or "
                "copy the model to a folder and pass --backbone DIR. These views need no download: "
                "pca:knn, autoencoder:reconstruction and, with labels, classifier:knn."
            ) from error
        weights = list(folder.glob("*.safetensors")) or list(folder.glob("pytorch_model*.bin"))
        self.fingerprint = fingerprint_files(weights)

    def load_preprocessing(self) -> None:
        raise NotImplementedError

    def _locate(self) -> Path:
        if Path(self.name).is_dir():
            self.revision = None
            return Path(self.name)
        if Path(self.name).is_absolute():
            raise InputError(
                f"The backbone's folder {self.name} does not exist. Say where it is with "
                "--backbone DIR, or backbone= in Python."
            )
        config = try_to_load_from_cache(self.name, "config.json", revision=self.revision)
        if not isinstance(config, str):
            runtime.say(f"Downloading {self.name}...")
            config = cached_file(self.name, "config.json", revision=self.revision)
        # The cache names each snapshot's folder after its commit.
        folder = Path(str(config)).parent
        self.revision = folder.name
        return folder

    def from_pretrained(self, loader: Any, **options: Any) -> Any:
        return loader.from_pretrained(
            self.name, revision=self.revision, trust_remote_code=False, **options
        )

    def read_json(self, file: str) -> Any:
        """None if the model has no such file."""
        path = cached_file(
            self.name, file, revision=self.revision, _raise_exceptions_for_missing_entries=False
        )
        return None if path is None else json.loads(Path(path).read_bytes())

    def _load_network(self) -> None:
        architecture = (self.from_pretrained(transformers.AutoConfig).architectures or [""])[0]
        loader = next((auto for end, auto in _HEADS.items() if architecture.endswith(end)), None)
        with torch.random.fork_rng(devices=[]):
            self.network, report = self.from_pretrained(
                getattr(transformers, loader or "AutoModel"),
                dtype=torch.float32,
                output_loading_info=True,
            )
        self.network.eval()
        self.has_head = loader is not None
        # A pooler that the checkpoint lacks has random weights.
        self.has_pooler = not any("pooler" in key for key in report["missing_keys"])
        if self.has_head:
            last = [part for part in self.network.modules() if isinstance(part, nn.Linear)][-1]
            last.register_forward_pre_hook(self._capture)

    def _capture(self, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self._captured.features = inputs[0]

    def classify(self, **inputs: Tensor) -> dict[str, Tensor]:
        """The logits, and as the latent what the last linear layer reads."""
        logits = self.network(**inputs).logits
        features = self._captured.features
        return {"latent": features if features.ndim == 2 else features[:, -1], "logits": logits}
