"""Finding and loading a Hugging Face model. Remote code is never run."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from oodit.core import Array, LinearHead, runtime
from oodit.core.runtime import Job, Result
from oodit.errors import InputError, counted
from oodit.numerics.backbones import anatomy, int8
from oodit.numerics.backbones.base import Backbone, BackboneSpec, fingerprint_files
from oodit.numerics.backbones.hub_files import ModelFiles


def run_apart(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Map in order, without gradients."""
    keep_to_one = partial(_keep_to_one_thread, torch.get_num_threads())
    with runtime.torch_session():
        workers = torch.get_num_threads()
        threads = workers if len(jobs) >= workers else 1
        return runtime.in_threads(torch.no_grad()(work), jobs, threads, initializer=keep_to_one)


def _keep_to_one_thread(usual: int) -> None:
    torch.get_num_threads()  # torch sets a thread up at its first use, which would undo the next
    torch.set_num_threads(1)
    # That call also set the number for threads yet to start, which may be the user's.
    reset = threading.Thread(target=torch.set_num_threads, args=[usual])
    reset.start()
    reset.join()


_HEADS = {
    "ForImageClassification": "AutoModelForImageClassification",
    "ForSequenceClassification": "AutoModelForSequenceClassification",
}
_TRIALS = 3
#: Weights that an embedding does not pass through. `has_pooler` sees to the pooler.
_UNUSED_WEIGHTS = re.compile(r"pooler|^decoder\.|mask_token")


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


class HubModel(Backbone):
    """A model from the hub or from a folder. Subclasses feed it images or text."""

    #: What it is asked to embed.
    takes: str

    def __init__(self, spec: BackboneSpec) -> None:
        self.spec = spec
        self.name = spec.location
        self.lock = threading.Lock()
        try:
            self.files = ModelFiles(spec.location, spec.revision)
            self.revision = self.files.revision
            self.fingerprint = fingerprint_files(self.files.weights())
            self.settings = self.files.digests(["config.json", *self.preprocessing_files()])
            with _quietly():
                self._load_network()
                self.load_preprocessing()
        except InputError:
            raise
        except Exception as error:  # transformers raises many types, from several libraries
            raise InputError(
                f"Cannot load the backbone {self.name!r}: {_cause(error)}\nCheck its name and the "
                "network, or copy the model to a folder and pass --backbone DIR. These views need "
                "no download: pca:knn, autoencoder:reconstruction and, with labels, classifier:knn."
            ) from error
        self._try_out()
        is_cpu = runtime.torch_device().type == "cpu"
        self.use_precision(spec.precision or (self.fast_precision() if is_cpu else "float32"))

    def fast_precision(self) -> str:
        """On this processor."""
        is_faster = int8.gains_from_int8(self.network) and int8.has_fast_kernel()
        return "int8" if is_faster else "float32"

    def use_precision(self, precision: str) -> None:
        if precision == "exact":
            raise InputError(
                f"Only a DINOv2 without a head runs in exact precision, and {self.name} is not "
                "one. Choose float32 or int8."
            )
        self.precision = precision
        if precision == "int8":
            int8.to_int8(self.network, self._head_name if self.has_head else None)

    @property
    def runs_apart(self) -> bool:
        """Whether inputs go through it with no padding, and on threads of their own. Any change in
        a float's last bit can tip a rounding, so nothing may depend on the batch."""
        return self.precision != "float32" and runtime.torch_device().type == "cpu"

    def preprocessing_files(self) -> list[str]:
        """Those that decide what the network is fed."""
        raise NotImplementedError

    def load_preprocessing(self) -> None:
        raise NotImplementedError

    def trial_inputs(self) -> list[Any]:
        raise NotImplementedError

    def arguments(self, originals: Any) -> dict[str, Tensor]:
        """What its network is called with."""
        raise NotImplementedError

    def save(self, network: Any, folder: Path) -> None:
        with _quietly():
            network.save_pretrained(folder)
            self.preprocessor().save_pretrained(folder)

    def preprocessor(self) -> Any:
        raise NotImplementedError

    def from_pretrained(self, loader: Any, **options: Any) -> Any:
        options |= {"revision": self.revision, "trust_remote_code": False}
        try:
            return loader.from_pretrained(self.name, local_files_only=True, **options)
        except (OSError, ValueError):
            if self.files.is_local:
                raise
            return loader.from_pretrained(self.name, **options)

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
        missing = sorted(report["missing_keys"])
        self.has_pooler = not any("pooler" in key for key in missing)
        if used := [key for key in missing if self.has_head or not _UNUSED_WEIGHTS.search(key)]:
            raise InputError(
                f"The checkpoint of {self.name} does not match its architecture: it lacks "
                f"{counted(len(used), 'weight')}, such as {used[0]}, which would be random."
            )
        linear = [name for name, p in self.network.named_modules() if isinstance(p, nn.Linear)]
        if self.has_head:
            self._head_name = linear[-1]
            self.head = LinearHead.of_layer(self.network.get_submodule(self._head_name))
            names = self.network.config.id2label
            self.class_names = [str(names[number]) for number in sorted(names)]

    def find_layers(self, originals: Any, values: Array) -> list[str]:
        run = partial(self.embed, self.trial_inputs() * _TRIALS, values)
        return anatomy.find_layers(self.network, run, self._head_name, _TRIALS)

    def _try_out(self) -> None:
        """Refuse a network of another kind, or one that is random even in eval mode."""
        nothing = np.zeros(0)
        with runtime.using(device="cpu"), torch.random.fork_rng(devices=[]), _quietly():
            before = torch.default_generator.manual_seed(0).get_state()
            try:
                first = self.embed(self.trial_inputs(), nothing)["latent"]
            except Exception as error:
                raise InputError(
                    f"The backbone {self.name} ({type(self.network).__name__}) cannot embed "
                    f"{self.takes}: {_cause(error)}"
                ) from error
            if torch.equal(before, torch.get_rng_state()):
                return
            # A network that draws one of a few masks may well draw the same one twice.
            again = [self.embed(self.trial_inputs(), nothing)["latent"] for _ in range(8)]
        if not np.allclose(first, again, rtol=1e-3, atol=1e-4):
            raise InputError(
                f"The backbone {self.name} is random even in eval mode, so its scores would not "
                "repeat. Choose another or, for ViT-MAE, set mask_ratio to 0 in its config.json."
            )

    def classify(self, layers: Sequence[str], **inputs: Any) -> tuple[dict[str, Tensor], Any]:
        """The logits, and as the latent what the last linear layer reads. Then its own output."""
        calls: list[anatomy.Call] = []
        mask = inputs.get("attention_mask")
        with (
            anatomy.watching(self.network, [self._head_name], calls.append),
            anatomy.reading_layers(self.network, layers, mask=mask) as earlier,
        ):
            output = self.network(**inputs)
        features = calls[-1].input
        assert features is not None
        if features.ndim > 2:  # a decoder's head reads every token, and one of them counts
            features = features[range(len(features)), self._last_tokens(inputs, features)]
        return {"latent": features, "logits": output.logits} | earlier, output

    def _last_tokens(self, inputs: dict[str, Tensor], features: Tensor) -> Tensor | int:
        if "input_ids" not in inputs:
            return -1
        is_real: Tensor = inputs["input_ids"] != self.network.config.get_text_config().pad_token_id
        return (is_real * torch.arange(features.shape[1], device=features.device)).argmax(dim=1)


def _cause(error: Exception) -> str:
    return str(error).strip().splitlines()[0][:300] if str(error).strip() else repr(error)
