"""Figures without pyplot, which would choose a backend and keep global state."""

from typing import Any

from matplotlib.figure import Figure

KNOWN_COLOUR, UNKNOWN_COLOUR, INK = "#2563a8", "#d9622b", "#444444"


def new_figure(
    rows: int, columns: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, Any]:
    """The axes always come as a (rows, columns) array."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes
