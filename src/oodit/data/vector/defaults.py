"""The default views for rows of numbers, which other kinds build on."""

import numpy as np

from oodit.arrays import Array
from oodit.data.embedding_views import embedding_views
from oodit.data.schema import DefaultViews

_EMBEDDING_WIDTH = 64


def given_embedding_views(classes: int) -> DefaultViews:
    views = [*embedding_views("raw", classes), "raw:range(trust=0.5,graded=false)"]
    return DefaultViews("embeddings: many continuous columns on one scale", views)


def column_views(columns: str) -> list[str]:
    return [
        f"{columns}:local-knn(metric=manhattan)",
        f"{columns}:local-knn",
        f"{columns}:knn(k=3,whiten=true,average=true)",
        f"{columns}:range(graded=false)",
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
