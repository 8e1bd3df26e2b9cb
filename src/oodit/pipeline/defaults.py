"""Which views suit which data. docs/defaults.md gives the reasons and the measurements."""

from typing import NamedTuple

import numpy as np

from oodit.arrays import Array
from oodit.data.image.schema import SMALL_PIXELS, ImageSchema
from oodit.data.schema import Schema
from oodit.data.table.schema import TableSchema

_EMBEDDING_WIDTH = 64


class Choice(NamedTuple):
    #: Completes "Chosen for ...".
    reason: str
    views: list[str]


def default_backbone(schema: Schema, backbone_given: bool, sample: Array | None) -> str | None:
    """The frozen representation that the default views read, if any. `sample` holds some images."""
    if not isinstance(schema, ImageSchema):
        return "pretrained" if schema.kind == "text" or backbone_given else None
    small_grey = schema.channels == 1 and schema.size[0] * schema.size[1] <= SMALL_PIXELS
    unit_range = sample is None or bool(np.all((sample >= 0) & (sample <= 1)))
    photographic = schema.channels in (1, 3, 4) and unit_range
    # A centre crop would never see what appears at the edge of the picture.
    return "pretrained(crop=false)" if backbone_given or (photographic and not small_grey) else None


def default_views(schema: Schema, backbone: str | None, values: Array, classes: int) -> Choice:
    labelled = classes > 1
    if backbone is not None:
        # The backbone discards what its training did not need. The input itself is the safeguard.
        views = [*_embedding_views(backbone, labelled), "pca:residual(trust=0.4)"]
        return Choice(f"{schema.kind} seen through a pretrained network", views)
    if schema.kind == "images":
        return Choice("small images, which need no download", _image_views(values, labelled))
    numeric = not isinstance(schema, TableSchema) or all(c.type == "number" for c in schema.columns)
    if numeric and _looks_like_embeddings(values):
        views = [*_embedding_views("raw", labelled), "raw:range(trust=0.5,graded=false)"]
        return Choice("embeddings: many continuous columns on one scale", views)
    if schema.kind == "table":
        return Choice("a table", _column_views("raw"))
    return Choice("columns of measurements", _column_views("raw(standardise=true)"))


def _column_views(columns: str) -> list[str]:
    return [
        f"{columns}:local-knn(metric=manhattan)",
        f"{columns}:local-knn",
        f"{columns}:knn(k=3,whiten=true,average=true)",
        f"{columns}:range(graded=false)",
    ]


def _embedding_views(embedding: str, labelled: bool) -> list[str]:
    """Direction carries an embedding's meaning, but only Mahalanobis sees its length."""
    views = [f"{embedding}:knn(k=3,metric=centred-cosine,average=true)"]
    # Without classes, whitening would flatten the very directions that part them.
    if labelled:
        views.append(f"{embedding}:knn(k=10,metric=cosine,whiten=true,average=true)")
    return [*views, f"{embedding}:mahalanobis(trust=0.7)"]


def _image_views(values: Array, labelled: bool) -> list[str]:
    rows, size = len(values), values[0].size
    fine, coarse = (max(1, min(most, rows // 4, size // 2)) for most in (128, 64))
    pixels = [f"pca(latent_dim={fine}):residual", f"pca(latent_dim={coarse}):local-knn"]
    if not labelled:
        return [*pixels, "raw:knn(k=1,metric=cosine,max_reference=10000)"]
    network = "classifier(latent_dim=128)"
    return [
        f"{network}:local-knn(metric=cosine)",
        f"{network}:knn(k=3,metric=cosine,whiten=true,average=true)",
        f"{network}:msp",
        *pixels,
    ]


def _looks_like_embeddings(values: Array) -> bool:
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
