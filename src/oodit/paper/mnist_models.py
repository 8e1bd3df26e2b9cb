"""The four networks of section 4.1, trained once and kept."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, runtime
from oodit.methods.representations import REPRESENTATIONS
from oodit.paper.run import Run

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


def trained_outputs(run: Run, model: str, images: Images, epochs: int | None) -> dict[str, Array]:
    """What the experiment needs of one network: `SPLIT_latent`, and `SPLIT_logits` or
    `SPLIT_error` and `SPLIT_decoded`. It is not trained if this same training has finished."""
    network = REPRESENTATIONS.build(MODELS[model], {"epochs": epochs})
    runtime.say(f"{model}, seed {run.seed}: {network.spec}")

    def train() -> dict[str, Array]:
        network.fit(_batch(images.train), images.train_labels.astype(np.int64), run.seed)
        outputs: dict[str, Array] = {}
        for split in ("train", "known", "unknown"):
            batch = _batch(getattr(images, split))
            outputs |= {f"{split}_{name}": a for name, a in network.encode(batch).arrays().items()}
            if "reconstruction" in network.gives:
                outputs[f"{split}_decoded"] = network.reconstruct(Batch(batch.values[:SHOWN]))[:, 0]
        return outputs

    data = (images.train, images.train_labels, images.known, images.unknown)
    key = b"".join([f"{network.spec} {run.seed}".encode(), *(array.tobytes() for array in data)])
    return run.kept(model, key, train)


def _batch(images: Array) -> Batch:
    return Batch(images[:, None].astype(np.float32) / 255)
