"""What another package imports to add a representation, a scorer, a kind or a source to oodit.

It names each in an entry point group. docs/extending.md has examples.
"""

from oodit.core import (
    Batch,
    DefaultViews,
    Encoding,
    Kind,
    Partition,
    ReadPlan,
    Records,
    Source,
    fitted,
)
from oodit.methods.part import option
from oodit.methods.representations.base import Representation
from oodit.methods.scorers.base import Scorer

__all__ = [
    "Batch",
    "DefaultViews",
    "Encoding",
    "Kind",
    "Partition",
    "ReadPlan",
    "Records",
    "Representation",
    "Scorer",
    "Source",
    "fitted",
    "option",
]
