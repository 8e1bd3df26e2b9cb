"""Running the experiments, and setting their results beside the paper's."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from oodit.errors import InputError, suggest, warn
from oodit.files import check_output, output_folder, replacing
from oodit.paper.datasets import load_images
from oodit.paper.density import run_density
from oodit.paper.mnist import run_mnist
from oodit.paper.mnist_models import MODELS
from oodit.paper.run import Run
from oodit.paper.uncertainty import run_uncertainty

EXPERIMENTS = ("uncertainty", "density", "mnist")
_PAPER_ACCURACY = {"mlp": "0.975", "cnn": "0.988"}


def reproduce(
    experiment: str, run: Run, data_dir: Path | None, models: Sequence[str]
) -> dict[str, Any]:
    """Adds to the folder's `results.json`, if that comes from a run of the same size and seed."""
    if experiment not in (*EXPERIMENTS, "all"):
        raise InputError(
            f"There is no experiment {experiment!r}. {suggest(experiment, [*EXPERIMENTS, 'all'])}"
        )
    for model in models:
        if model not in MODELS:
            raise InputError(f"There is no model {model!r}. Choose from: {', '.join(MODELS)}.")
    path = output_folder(run.folder) / "results.json"
    check_output(path)
    wanted = EXPERIMENTS if experiment == "all" else (experiment,)
    # Before the other experiments, so that missing data does not come to light after ten minutes.
    images, published = load_images(data_dir) if "mnist" in wanted else (None, True)
    if not published:
        warn(f"The files in {data_dir} are not the published ones, so results will differ.")
        run = replace(run, size=replace(run.size, mark=run.size.mark or "NOT the published data"))

    results: dict[str, Any] = {
        "quick": run.size.mark is not None,
        "seed": run.seed,
        "size": asdict(run.size),
    }
    with suppress(OSError, ValueError):
        earlier = json.loads(path.read_bytes())
        if all(earlier.get(key) == value for key, value in results.items()):
            results = earlier
    for name in wanted:
        if images is not None and name == "mnist":
            results[name] = results.get(name, {}) | run_mnist(run, images, models)
        else:
            results[name] = run_uncertainty(run) if name == "uncertainty" else run_density(run)
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(results, indent=2) + "\n")
    return results


def comparison(results: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Rows of: what, the paper's value if it gives one, ours."""
    for measure in ("aleatoric", "epistemic") if "uncertainty" in results else ():
        for region, nats in results["uncertainty"][measure].items():
            yield f"{measure}, {region.replace('_', ' ')} (nats)", "", f"{nats:.3f}"
    if density := results.get("density"):
        yield "density: MLP accuracy", "0.94", f"{density['accuracy']:.3f}"
        yield "density: Spearman, MLP", "lower", f"{density['spearman_mlp']:.3f}"
        yield "density: Spearman, autoencoder", "higher", f"{density['spearman_ae']:.3f}"
        wins = f"{density['ae_wins']} of {density['iterations']}, p = {density['wilcoxon_p']:.1g}"
        yield "density: the autoencoder leads in", "", wins
    for model, found in results.get("mnist", {}).items():
        yield f"{model}: accuracy", _PAPER_ACCURACY.get(model, ""), f"{found['accuracy']:.4f}"
        for scorer in ("entropy", "variance", "knn", "mahalanobis"):
            yield f"{model}: AUROC, {scorer}", "", f"{found[f'auroc_{scorer}']:.4f}"
        missed = found["fpr95_known_positive_entropy"]
        yield f"{model}: FPR95, entropy (known positive)", "", f"{missed:.4f}"
        yield f"{model}: forgotten", "", f"{found['forgotten']:.2%}"
