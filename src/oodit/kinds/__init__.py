"""The kinds of data. A new one is a folder beside these and a line here, or else a class that
another package names in the entry point group `oodit.kinds`."""

from oodit.core import Kind
from oodit.core.registry import Registry

KINDS = Registry(
    "kind",
    "oodit.kinds",
    Kind,
    Kind,
    __name__,
    {
        "vectors": "vector.kind.VectorKind",
        "images": "image.kind.ImageKind",
        "table": "table.kind.TableKind",
        "text": "text.kind.TextKind",
        "series": "series.kind.SeriesKind",
    },
)
