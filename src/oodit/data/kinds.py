"""The kinds of data. A new one is a folder beside these, and a line here."""

from oodit.data.image.schema import ImageSchema
from oodit.data.schema import Schema
from oodit.data.series.schema import SeriesSchema
from oodit.data.table.schema import TableSchema
from oodit.data.text.schema import TextSchema
from oodit.data.vector.schema import VectorSchema

KINDS: dict[str, type[Schema]] = {
    "vectors": VectorSchema,
    "images": ImageSchema,
    "table": TableSchema,
    "text": TextSchema,
    "series": SeriesSchema,
}
