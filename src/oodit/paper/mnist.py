"""Section 4 and figures 3 to 7: MNIST against Fashion-MNIST, in four latent spaces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oodit.core import Array, Encoding, runtime
from oodit.jobs.evaluate import metrics
from oodit.methods.scorers import SCORERS
from oodit.paper import figures
from oodit.paper.mnist_models import Images, trained_outputs
from oodit.paper.run import Run

#: An unknown image with less epistemic uncertainty than this, in nats, counts as forgotten.
SURE = 0.2
_SCORERS = {
    "entropy": "forest-entropy",
    "variance": "forest-variance",
    "knn": "knn(k=5,max_reference=60000)",
    "mahalanobis": "mahalanobis",
}
Sides = tuple[Array, Array]


def run_mnist(run: Run, images: Images, models: Sequence[str]) -> dict[str, Any]:
    tests = slice(run.size.test_images)
    images = replace(
        images,
        known=images.known[tests],
        known_labels=images.known_labels[tests],
        unknown=images.unknown[tests],
    )
    results, scores, decoded = {}, {}, {}
    for model in models:
        convolutional = model.endswith("cnn")
        rows = slice(run.size.cnn_images if convolutional else run.size.mlp_images)
        subset = replace(images, train=images.train[rows], train_labels=images.train_labels[rows])
        epochs = run.size.cnn_epochs if convolutional else None
        outputs = trained_outputs(run, model, subset, epochs)
        results[model], scores[model] = _measure(outputs, subset, run.seed)
        if "known_decoded" in outputs:
            decoded[model] = (outputs["known_decoded"], outputs["unknown_decoded"])

    figures.samples(run, images)
    for measure in ("entropy", "variance"):
        figures.histograms(run, measure, {model: found[measure] for model, found in scores.items()})
    if decoded:
        figures.reconstructions(run, images, decoded)
    if "ae-mlp" in scores:
        uncertainty = scores["ae-mlp"]["entropy"][0]
        strangest = np.argsort(-uncertainty, kind="stable")[:3]
        results["ae-mlp"]["strangest_digits"] = strangest.tolist()
        figures.strangest_digits(run, images, strangest, uncertainty)
    else:
        runtime.say("Figure 7 needs ae-mlp, and figure 4 an autoencoder.")
    return results


def _measure(
    outputs: dict[str, Array], images: Images, seed: int
) -> tuple[dict[str, Any], dict[str, Sides]]:
    train, known, unknown = (
        Encoding(outputs[f"{s}_latent"]) for s in ("train", "known", "unknown")
    )
    scorers: dict[str, Any] = {name: SCORERS.build(spec) for name, spec in _SCORERS.items()}
    scores = {}
    for name, scorer in scorers.items():
        scorer.fit(train, images.train_labels.astype(np.int64), seed)
        scores[name] = (scorer.score(known), scorer.score(unknown))
    if "known_error" in outputs:
        scores["reconstruction"] = (outputs["known_error"], outputs["unknown_error"])

    by_forest = scorers["entropy"].forest.predict(known.latent)
    # An autoencoder has no head, so its accuracy is that of the forest on its latent.
    predicted = outputs["known_logits"].argmax(axis=1) if "known_logits" in outputs else by_forest
    result = {
        "training_images": len(train),
        "accuracy": float(np.mean(predicted == images.known_labels)),
        "forest_accuracy": float(np.mean(by_forest == images.known_labels)),
        "forgotten": float(np.mean(scores["entropy"][1] < SURE)),
    }
    for name, sides in scores.items():
        found = metrics.detection_metrics(*sides).items()
        result |= {f"{key}_{name}": value for key, value in found if not key.startswith("aupr")}
    return result, scores
