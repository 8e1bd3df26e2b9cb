"""The default views for rows of numbers, which other kinds build on."""

import numpy as np

from oodit.core import Array, DefaultViews
from oodit.kinds.embedding_views import embedding_views

_EMBEDDING_WIDTH = 64


def given_embedding_views(classes: int) -> DefaultViews:
    # At this weight, the last adds only what is certain.
    broken = ["raw:range(trust=0.5,graded=false)", "quantiles:extremes(trust=0.15)"]
    views = [*embedding_views("raw", classes), *broken]
    return DefaultViews("embeddings: many continuous columns on one scale", views)


def column_views(columns: str, classes: int, relations: float = 0.75) -> list[str]:
    """`columns` is the representation that standardises them, and `relations` a weight."""
    nearest, broad = "knn(trust=0.75,k=2,average=true,exact=false)", 0.75
    if classes > 1:  # the likely unknown is a new class, whose cells are ordinary
        nearest, broad, relations = "local-knn(whiten=true,exact=false)", 0.5, 0.5
    return [
        f"{columns}:local-knn(exact=false)",
        f"{columns}:{nearest}",
        "quantiles:knn(k=1,whiten=true,exact=false)",
        # These two look past a small cluster, whose members would vouch for each other.
        f"{columns}:knn(trust={broad},k=10,max_reference=128)",
        f"quantiles:extremes(trust={broad})",
        f"relations:extremes(trust={relations})",
    ]


def light_views(columns: str) -> list[str]:
    scorers = ["local-knn(trust=0.7)", "residual(trust=0.5)", "range(trust=0.5,graded=false)"]
    return [f"{columns}:{scorer}" for scorer in scorers]


def looks_like_embeddings(values: Array) -> bool:
    sample = values[:: 1 + len(values) // 500]
    if not np.isfinite(sample).all() or np.all(sample == np.round(sample)):  # gaps, counts, pixels
        return False
    spread = sample.std(axis=0)
    varying = sample[:, spread > 0]
    if varying.shape[1] < _EMBEDDING_WIDTH:
        return False
    low, high = np.quantile(spread[spread > 0], [0.1, 0.99])
    # Flags and grades take a few values. An embedding takes many, even rounded or after a ReLU.
    distinct = np.count_nonzero(np.diff(np.sort(varying, axis=0), axis=0), axis=0)
    continuous = distinct >= np.minimum(40, np.count_nonzero(varying, axis=0) / 2)
    return bool(high < 30 * low and continuous.mean() > 0.9)
