"""The paper's seven figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from oodit.core import Array
from oodit.files import replacing
from oodit.numerics import ranking
from oodit.paper.mnist_models import MODELS, SHOWN, Images
from oodit.paper.run import Run

KNOWN_COLOUR, UNKNOWN_COLOUR, INK = "#2563a8", "#d9622b", "#444444"


def _new_figure(
    rows: int, columns: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, Any]:
    """Not by pyplot, which would choose a backend and keep global state. The axes always come as
    a (rows, columns) array."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _save(run: Run, figure: Figure, number: int, name: str, title: str) -> None:
    figure.suptitle(f"Figure {number}. {title}")
    if run.size.mark:
        figure.supxlabel(run.size.mark, color="#b00020", fontweight="bold")
    with replacing(run.folder / f"figure{number}-{name}.png") as temporary:
        figure.savefig(temporary, dpi=110, metadata={"Comment": run.size.mark or "full size"})


def uncertainty_maps(
    run: Run, points: Array, labels: Array, axis: Array, maps: Mapping[str, Array]
) -> None:
    figure, ((left, middle, right),) = _new_figure(1, 3, (12, 4), sharex=True, sharey=True)
    for label, (colour, marker) in enumerate([("#2a9d6f", "o"), ("#7b52ab", "^")]):
        middle.scatter(
            *points[labels == label].T, s=8, c=colour, marker=marker, label=f"class {label}"
        )
    middle.set(title="(b) Training data", aspect="equal")
    middle.legend(frameon=False)
    for plot, letter, (name, values) in zip((left, right), "ac", maps.items(), strict=True):
        extent = (axis[0], axis[-1]) * 2
        shown = plot.imshow(
            values.reshape(len(axis), -1), "RdBu_r", extent=extent, origin="lower", vmin=0
        )
        plot.scatter(*points.T, s=5, c="white", edgecolors="black", linewidths=0.3)
        plot.set_title(f"({letter}) {name.capitalize()} uncertainty")
        figure.colorbar(shown, ax=plot, label="nats", shrink=0.8)
    _save(run, figure, 1, "uncertainty", "A deep network with a Laplace approximation")


def density_correlations(run: Run, result: dict[str, Any]) -> None:
    figure, ((whole, signal, moved),) = _new_figure(1, 3, (12, 4.4), width_ratios=[1, 1, 1.3])
    colours = {"mlp": UNKNOWN_COLOUR, "ae": KNOWN_COLOUR}
    for plot, key, title in (
        (whole, "spearman", f"With the exact density\nWilcoxon p = {result['wilcoxon_p']:.1g}"),
        (signal, "signal_spearman", "With the density in the\nclass's 5 signal directions"),
    ):
        sides = [result["each"][f"{key}_{model}"] for model in colours]
        places = np.add.outer([1, 2], np.linspace(-0.15, 0.15, len(sides[0])))
        plot.boxplot(sides, widths=0.5, showfliers=False, medianprops={"color": INK})
        for place, side, colour in zip(places, sides, colours.values(), strict=True):
            plot.scatter(place, side, s=10, c=colour, alpha=0.6)
        plot.set_xticks([1, 2], ["MLP", "Autoencoder"])
        plot.set(title=title, ylabel="Spearman correlation")
    settings = {"chosen setting": result} | result["variants"]
    for model, colour in colours.items():
        means = [found[f"spearman_{model}"] for found in settings.values()]
        moved.scatter(
            means, list(settings), c=colour, label={"mlp": "MLP", "ae": "Autoencoder"}[model]
        )
    moved.axvline(0, color=INK, linewidth=0.5)
    moved.grid(axis="y", alpha=0.3)
    moved.invert_yaxis()
    moved.set(
        title="With the exact density,\nin other settings", xlabel="mean Spearman correlation"
    )
    moved.legend(frameon=False)
    title = f"Latent density against input density, over {result['iterations']} mixtures"
    _save(run, figure, 2, "density", title)


def _image_rows(rows: Mapping[str, Array]) -> Figure:
    figure, axes = _new_figure(len(rows), SHOWN, (9.5, 0.6 + 1.05 * len(rows)))
    for line, (name, images) in zip(axes, rows.items(), strict=True):
        for plot, image in zip(line, images, strict=False):
            _draw(plot, image)
        line[0].set_ylabel(name, rotation=0, ha="right", va="center")
    return figure


def _draw(plot: Any, image: Array) -> None:
    plot.imshow(image, "gray", vmin=0, vmax=255 if image.dtype == np.uint8 else 1)
    plot.set(xticks=[], yticks=[])


def samples(run: Run, images: Images) -> None:
    figure = _image_rows({"MNIST": images.known, "Fashion-MNIST": images.unknown})
    _save(run, figure, 3, "samples", "In distribution (top) and out of it (bottom)")


def reconstructions(run: Run, images: Images, decoded: Mapping[str, tuple[Array, Array]]) -> None:
    rows = {}
    for side, (name, inputs) in enumerate([("MNIST", images.known), ("Fashion", images.unknown)]):
        rows[name] = inputs
        rows |= {f"{name},\nby {model.upper()}": pair[side] for model, pair in decoded.items()}
    _save(run, _image_rows(rows), 4, "reconstructions", "Inputs and their reconstructions")


def histograms(run: Run, measure: str, scores: Mapping[str, tuple[Array, Array]]) -> None:
    figure, axes = _new_figure(2, 2, (10, 6.5), sharex=True, sharey=True)
    edges = np.linspace(0, np.log(10) if measure == "entropy" else 0.9, 47)
    for plot, model in zip(axes.flat, MODELS, strict=True):
        if model not in scores:
            plot.set_title(f"{model.upper()}: not run", color=INK)
            continue
        sides = zip(
            scores[model], ("MNIST", "Fashion-MNIST"), (KNOWN_COLOUR, UNKNOWN_COLOUR), strict=True
        )
        for values, name, colour in sides:
            plot.hist(values, edges, color=colour, alpha=0.6, label=name, log=True)
        plot.set_title(f"{model.upper()}: AUROC {ranking.auroc(*scores[model]):.3f}")
        plot.legend(frameon=False, loc="upper center", ncols=2)
    for plot in axes[1]:
        plot.set_xlabel(f"epistemic uncertainty ({'nats' if measure == 'entropy' else 'variance'})")
    for plot in axes[:, 0]:
        plot.set_ylabel("test images (log scale)")
    title = f"Disagreement of a forest on each latent, by {measure}"
    _save(run, figure, 5 if measure == "entropy" else 6, measure, title)


def strangest_digits(run: Run, images: Images, rows: Array, uncertainty: Array) -> None:
    figure, (plots,) = _new_figure(1, 3, (7.5, 3.3))
    for plot, row in zip(plots, rows, strict=False):
        _draw(plot, images.known[row])
        plot.set_title(
            f"label {images.known_labels[row]}, {uncertainty[row]:.2f} nats", fontsize=11
        )
    _save(run, figure, 7, "strangest", "The MNIST test digits that the AE-MLP finds strangest")
