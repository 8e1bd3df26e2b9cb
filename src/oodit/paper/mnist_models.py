"""The four networks of section 4.1, trained once and kept."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oodit.core import Array, Batch, runtime
from oodit.files import replacing
from oodit.methods.representations import REPRESENTATIONS

MODELS = {
    "mlp": "classifier(architecture=mlp,recipe=paper)",
    "cnn": "classifier(architecture=cnn,recipe=paper)",
    "ae-mlp": "autoencoder(architecture=mlp,recipe=paper)",
    "ae-cnn": "autoencoder(architecture=cnn,recipe=paper)",
}
SHOWN = 8


@dataclass(frozen=True)
class Images:
    """Bytes, shaped (images, 28, 28). `known` is MNIST's test set, `unknown` Fashion-MNIST's."""

    train: Array
    train_labels: Array
    known: Array
    known_labels: Array
    unknown: Array


def trained_outputs(
    model: str, images: Images, seed: int, folder: Path, epochs: int | None = None
) -> dict[str, Array]:
    """What the experiment needs of one network: `SPLIT_latent`, and `SPLIT_logits` or
    `SPLIT_error` and `SPLIT_decoded`. Read from `folder` if this same training has finished."""
    network = REPRESENTATIONS.build(MODELS[model], {"epochs": epochs})
    digest = hashlib.sha256(f"{network.spec} {seed}".encode())
    for array in (images.train, images.train_labels, images.known, images.unknown):
        digest.update(np.ascontiguousarray(array).data)
    kept = folder / f"{model}-{digest.hexdigest()[:12]}.npz"
    if kept.exists():
        runtime.say(f"{model}, seed {seed}: already trained, in {kept}")
        with np.load(kept) as archive:
            return dict(archive)

    runtime.say(f"{model}, seed {seed}: {network.spec}")
    network.fit(_batch(images.train), images.train_labels.astype(np.int64), seed)
    outputs: dict[str, Array] = {}
    for split in ("train", "known", "unknown"):
        batch = _batch(getattr(images, split))
        outputs |= {f"{split}_{name}": a for name, a in network.encode(batch).arrays().items()}
        if "reconstruction" in network.gives:
            outputs[f"{split}_decoded"] = network.reconstruct(Batch(batch.values[:SHOWN]))[:, 0]
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(kept) as temporary:
        np.savez(temporary, allow_pickle=False, **outputs)
    return outputs


def _batch(images: Array) -> Batch:
    return Batch(images[:, None].astype(np.float32) / 255)
